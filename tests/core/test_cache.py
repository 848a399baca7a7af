"""Nobody can tell whether a call was planned, found in the cache or replayed."""

import contextlib
import gc
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from layouts import endings
from layouts.program import Program, Refused, read
from layouts.steps import STEPS
from oracle import tensors_of
from table.primitive_samples import IMAGE, SAMPLES

import minitorch as mt
from minitorch import _native
from minitorch.core import gate
from minitorch.planning import bodies

F = mt.nn.functional


def fingerprint(tensor):
    strides = tensor.layout is mt.strided and tensor.stride()
    return tensor.shape, tensor.dtype, strides, tensor.requires_grad, read(tensor).tobytes()


def run_program(seed, before_each_step=lambda: None):
    """It compares itself with PyTorch. Returns all that it has computed."""
    program = Program(seed)
    with program.running(()), mt.autograd.graph.saved_tensors_hooks(mt.clone, lambda x: x):
        for step in [program.choice(STEPS) for _ in range(10)] + [endings.differentiate]:
            before_each_step()
            with contextlib.suppress(Refused):
                step(program)
    grads = [x.ours.grad for x in program.leaves if x.ours.grad is not None]
    return [*map(fingerprint, [x.ours for x in program.values] + grads)]


def check_program(seed):
    cold = run_program(seed, gate.forget_plans)
    for _ in range(3):  # the second run is recorded, and the third replayed
        assert run_program(seed) == cold
    gate.forget_plans()
    capacity = _native.core.set_plan_capacity(1)
    assert run_program(seed) == cold
    assert _native.core.count_plans() <= 6  # two generations each of plans, outlines and scripts
    _native.core.set_plan_capacity(capacity)


@pytest.mark.parametrize("seed", range(12))
def test_programs_agree_with_a_cold_a_warm_and_a_tiny_cache(seed):
    check_program(seed)


@pytest.mark.slow
def test_many_programs_agree_with_a_cold_a_warm_and_a_tiny_cache():
    for seed in range(12, 200):
        check_program(seed)


def run_sample(names, seed, dtype=mt.float32):
    x = mt.tensor(np.random.default_rng(seed).standard_normal(IMAGE), dtype=dtype)
    outputs = tensors_of(mt, SAMPLES[names](mt, x.requires_grad_()))
    (sum(y.sin().sum() for y in outputs) + x.sum()).backward()
    return [*map(fingerprint, [*outputs, x.grad])]


def is_random(names):
    state = mt.get_rng_state()
    run_sample(names, 0)
    return not mt.get_rng_state().equal(state)


@pytest.mark.parametrize("names", SAMPLES)
def test_a_replay_follows_new_values_and_draws_new_numbers(names):
    def run(seed):
        mt.manual_seed(seed)
        return run_sample(names, seed)

    cold = run(0)
    gate.forget_plans()
    assert [run(seed) for seed in (1, 2, 3, 0)][-1] == cold


@pytest.mark.parametrize("capacity", [1, 4096])
def test_threads_agree_while_the_cache_is_cleared(capacity):
    cases = [(names, seed) for names in SAMPLES if not is_random(names) for seed in (0, 1)]
    expected = {case: run_sample(*case) for case in cases}
    _native.core.set_plan_capacity(capacity)

    def work(thread):
        for i in np.random.default_rng(thread).permutation(len(cases)):
            assert run_sample(*cases[i]) == expected[cases[i]], cases[i]
            if i % 16 == thread:
                gate.forget_plans()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)


def test_a_thread_may_replace_memory_that_a_kernel_is_reading():
    x, done = mt.ones(1 << 18), threading.Event()

    def replace():
        while not done.is_set():
            x.data = mt.ones(1 << 18)

    with ThreadPoolExecutor(1) as pool:
        replacing = pool.submit(replace)
        try:
            assert all((x + x).sum() == 1 << 19 for _ in range(30))
        finally:
            done.set()
        replacing.result()


def outcome(function, *args):
    try:
        with warnings.catch_warnings(action="ignore"):
            return [*map(fingerprint, tensors_of(mt, function(*args)))]
    except (RuntimeError, ValueError, IndexError, OverflowError, TypeError) as error:
        return type(error), str(error)


NUMBERS = [
    0, -0.0, 1, 2, 3, 5, 7, -1, -2, -3, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, -0.5, -0.25, -1.0,
    -1.5, -2.0, True, 100, 127, 128, 127.5, -127, -128, -129, 200, 255, 255.5, 256, 40000, 65504,
    65535, 65504.0, 65535.0, 2**31 - 1, 2**31, 2**62 + 1, 2**63 - 1, 2**63, 1e-60, 3e38, 1e39,
    float("inf"), float("nan"),
]  # fmt: skip
WITH_A_NUMBER = {
    "add": lambda x, n: x + n,
    "alpha": lambda x, n: x.sub(x.flip(0), alpha=n),
    "mul_": lambda x, n: x.clone().mul_(n),
    "divide": lambda x, n: (x / n, n / x),
    "remainder": lambda x, n: x % n,
    "power": lambda x, n: x**n,
    "base": lambda x, n: n**x,
    "less": lambda x, n: x < n,
    "clamp": lambda x, n: x.clamp(n, 4),
    "fill_": lambda x, n: x.clone().fill_(n),
    "masked_fill": lambda x, n: x.masked_fill(x > 2, n),
    "leaky_relu": lambda x, n: F.leaky_relu(x - 3, n),
    "pad": lambda x, n: F.pad(x, (1, 1), value=n),
    "select": lambda x, n: x[n],
    "slice": lambda x, n: x[n : n + 2],
    "narrow": lambda x, n: x.narrow(0, n, 2),
    "roll": lambda x, n: x.roll(n),
    "triu": lambda x, n: x.expand(6, 6).triu(n),
}


@pytest.mark.parametrize("dtype", [mt.float32, mt.float16, mt.int8, mt.int64])
@pytest.mark.parametrize("name", WITH_A_NUMBER)
def test_numbers_that_share_a_plan_keep_their_own_results_and_errors(name, dtype):
    def run(number):
        x = mt.arange(1, 7).to(dtype).requires_grad_(dtype is mt.float32)
        results = tensors_of(mt, WITH_A_NUMBER[name](x, number))
        return results, results[0].requires_grad and mt.autograd.grad(results[0].sum(), x)

    shared = [outcome(run, number) for number in NUMBERS]
    for number, found in zip(NUMBERS, shared, strict=True):
        gate.forget_plans()
        assert found == outcome(run, number), number


WITH_TWO = [
    lambda t, a, b: a * b,
    lambda t, a, b: a @ b,
    lambda t, a, b: t.cat([a, b, a]),
    lambda t, a, b: t.where(a > 0, a, b * 2),
    lambda t, a, b: t.nn.functional.mse_loss(a, b),
    lambda t, a, b: t.nn.functional.cosine_similarity(a, b),
    lambda t, a, b: t.einsum("ij,jk", a, b),
]


@pytest.mark.parametrize("op", WITH_TWO)
def test_one_tensor_twice_is_not_two_tensors(op):
    for seed, is_same in enumerate([True] * 3 + [False] * 3 + [True, False]):
        found = []
        for t in (mt, torch):
            a, b = map(t.tensor, np.random.default_rng(seed).standard_normal((2, 3, 3)))
            y = op(t, a.requires_grad_(), a if is_same else b.requires_grad_())
            y.sin().sum().backward()
            found.append([y.tolist(), a.grad.tolist()])
        for ours, theirs in zip(*found, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9)


def test_an_overlap_is_found_at_each_call():
    for overlaps in (False, False, False, True):
        x = mt.arange(100.0)
        x[1:].add_((x if overlaps else x.clone())[:-1])
        assert x.tolist() == [0, *range(1, 199, 2)]


def test_a_pure_function_is_replayed_and_one_that_looks_is_not():
    runs = []

    def scaled(x, looks):
        runs.append(looks)
        return x * (x.sum().item() if looks else x.sum())

    gated = gate.replayed(scaled)
    for n in range(10):
        assert gated(mt.full((2,), n), False).equal(gated(mt.full((2,), n), True))
    assert (runs.count(False), runs.count(True)) == (2, 10)


def test_a_function_that_has_caught_an_error_is_not_replayed():
    @gate.replayed
    def looked_up(table, index):
        try:
            return table[index]
        except IndexError:
            return -table[:1]

    found = [looked_up(mt.arange(1, 4), mt.tensor([i])).item() for i in (9, 9, 9, 2)]
    assert found == [-1, -1, -1, 3]


def test_the_methods_of_a_subclass_are_not_replayed_for_others():
    class Doubling(mt.Tensor):
        def neg(self):
            return self * -2

    negated = gate.replayed(lambda x: x.neg())
    for _ in range(3):
        assert negated(mt.ones(1).as_subclass(Doubling)).item() == -2
    assert negated(mt.ones(1)).item() == -1


def test_a_tensor_that_another_thread_changes_leaves_no_wrong_script():
    changes = [False, True, False]  # the second run is the one that is recorded

    @gate.replayed
    def scaled(x):
        if changes.pop():
            with ThreadPoolExecutor(1) as pool:
                pool.submit(setattr, x, "data", mt.ones(5)).result()
        return x * x.shape[0]

    assert [scaled(mt.ones(2))[0].item() for _ in range(3)] == [2, 5, 2]


def test_modes_and_settings_are_never_stale():
    x, whole = mt.ones(2, 2, requires_grad=True), mt.arange(2)
    for _ in range(3):
        assert F.linear(x, x).requires_grad and (whole / 2).dtype is mt.ones(1).dtype is mt.float32
    with mt.no_grad():
        assert not F.linear(x, x).requires_grad
    with mt.autocast("cpu"):
        assert F.linear(x, x).dtype is mt.bfloat16
    with mt.profiler.trace() as events:
        F.linear(x, x)
    assert events
    mt.set_default_dtype(mt.float64)
    try:
        assert (whole / 2).dtype is mt.ones(1).dtype is mt.float64
    finally:
        mt.set_default_dtype(mt.float32)


@pytest.mark.parametrize("names", SAMPLES)
def test_the_cache_keeps_no_tensor(names):
    for _ in range(3):
        x = mt.rand(IMAGE, requires_grad=True)
        outputs = tensors_of(mt, SAMPLES[names](mt, x))
        (sum(y.sum() for y in outputs) + x.sum()).backward()
        held = [*map(weakref.ref, [x, x.grad, *outputs])]
        del x, outputs
        if any(each() is not None for each in held):
            gc.collect()
        assert all(each() is None for each in held)


@pytest.mark.parametrize("dtype", [mt.float32, mt.float64, mt.bfloat16])
def test_kernels_give_the_shape_and_dtype_of_their_rules(monkeypatch, dtype):
    """A result that differs is copied, which hides a wrong rule and costs time."""
    mend, wrong = bodies._mended, set()

    def watching(op, result, spec):
        if (result.shape, result.dtype) != (spec.shape, spec.dtype):
            wrong.add((op, result.dtype, spec.dtype))
        return mend(op, result, spec)

    monkeypatch.setattr(bodies, "_mended", watching)
    for names in SAMPLES:
        run_sample(names, 0, dtype)
    gate.forget_plans()
    assert not wrong
