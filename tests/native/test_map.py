"""The driver of formulas, against their NumPy twins."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import generators, thread_counts
from native_steps import run_step

import minitorch as mt
from minitorch import _native, codegen
from minitorch.core import dtypes
from minitorch.core.requests import SKIP, WRITE, Request
from minitorch.ops.generated import functions

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
ALL = [*FLOATS, *INTEGERS, "bool"]
ENTRIES = {op.constant: op.entry for op in codegen.load(codegen.BUILT_IN_TABLE)}
sizes = st.sampled_from([0, 1, 1, 2, 3, 3, 8, 16, 16, 19, 64, 70, 256, 2100])
shapes = st.lists(sizes, max_size=5).filter(lambda shape: np.prod(np.maximum(shape, 1)) < 150_000)


def scattered(rng, shape, dtype):
    """Small whole numbers, on which all dtypes agree, with dimensions in any order and gaps."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    steps, margins = rng.choice([1, 1, 1, 1, 2], len(shape)), rng.choice([0, 0, 0, 1], len(shape))
    whole = rng.integers(0, 6, (np.array(shape, int) * steps + margins)[order])
    whole = mt.tensor(whole).to(getattr(mt, dtype)).permute(np.argsort(order).tolist())
    return whole[tuple(slice(int(m), None, int(s)) for m, s in zip(margins, steps, strict=True))]


def broadcasting(rng, shape, dtype):
    if rng.random() < 0.5:
        shape = [1 if rng.random() < 0.4 else size for size in shape][rng.integers(2) :]
    return scattered(rng, shape, dtype)


def array(value):
    return value._plain_values() if isinstance(value, mt.Tensor) else np.asarray(value)


def twin(op, *args):
    """What each of the op's outputs should hold."""
    working, dtype = op.formula.typing.dtypes(args)
    with np.errstate(all="ignore"):
        operands = np.broadcast_arrays(*[array(arg).astype(working.numpy) for arg in args])
        return [np.asarray(f(*operands)).astype(dtype.numpy) for f in op.formula.functions]


def assert_holds(tensor, expected):
    assert (tensor.shape, tensor.dtype.numpy) == (expected.shape, expected.dtype)
    wide = np.float64 if tensor.dtype.is_floating_point else np.int64
    np.testing.assert_array_equal(array(tensor).astype(wide), expected.astype(wide))


@settings(max_examples=150)
@given(shapes, st.sampled_from(ALL), st.sampled_from(ALL), generators, thread_counts)
def test_any_strides_and_dtypes(isa, shape, first, second, rng, count):
    a, b = broadcasting(rng, shape, first), broadcasting(rng, shape, second)
    mask = broadcasting(rng, shape, "bool")
    with threads(count):
        assert_holds(a + b, *twin(functions.ADD_OP, a, b, 1))
        assert_holds(a < b, *twin(functions.LT_OP, a, b))
        assert_holds(mt.where(mask, a, b), *twin(functions._WHERE_OP, mask, a, b))


@settings(max_examples=150)
@given(shapes, st.sampled_from(ALL), st.sampled_from(ALL), generators, thread_counts)
def test_writing_in_place_touches_only_the_target(isa, shape, first, second, rng, count):
    target, other = scattered(rng, shape, first), broadcasting(rng, shape, second)
    if not dtypes.can_cast(mt.result_type(target, other), target.dtype):
        other = broadcasting(rng, shape, first)
    memory = target if target._base is None else target._base
    expected = memory.clone()
    window = expected.as_strided(target.shape, target.stride(), target.storage_offset())
    array(window)[...] = twin(functions.MUL_OP, target, other)[0]
    with threads(count):
        target.mul_(other)
    assert_holds(memory, array(expected))


@given(shapes, st.sampled_from(FLOATS), generators, thread_counts)
def test_two_outputs_under_any_requests(isa, shape, dtype, rng, count):
    op = functions.MUL_OP_BACKWARD
    args = scattered(rng, shape, dtype), *[broadcasting(rng, shape, dtype) for _ in range(2)]
    sums = [scattered(rng, shape, dtype) for _ in range(2)]
    requests = tuple([SKIP, WRITE, Request("add", total)][rng.integers(3)] for total in sums)
    before = [array(total).copy() for total in sums]
    with threads(count):
        results = op.call(*args, requests)
    for request, found, value, old in zip(requests, results, twin(op, *args), before, strict=True):
        if request.adds:
            assert found is request.target
        if request.wanted:
            assert_holds(found, np.asarray(old + value) if request.adds else value)
        else:
            assert found is None


def integer_formulas():
    for name, entry in ENTRIES.items():
        if entry.elementwise and entry.dtypes != "float" and entry.result != "float":
            yield name


@pytest.mark.parametrize("name", list(integer_formulas()))
def test_integers_wrap_around_as_in_numpy(isa, name):
    op, arguments = getattr(functions, name), ENTRIES[name].schema.arguments
    for dtype in [*INTEGERS, *["bool"] * (ENTRIES[name].dtypes != "numeric" and name != "SUB_OP")]:
        info = np.iinfo("int8" if dtype == "bool" else dtype)
        values = np.array([info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, info.max]).astype(
            dtype
        )
        others = (
            values[values != 0]
            if name in ("FLOOR_DIVIDE_OP", "REMAINDER_OP", "FMOD_OP")
            else values
        )
        grids = iter(np.meshgrid(values, others, values))
        args = [
            mt.tensor(next(grids).astype(bool if a.type == "Mask" else dtype))
            if a.kind.is_tensor
            else 1
            for a in arguments
        ]
        assert_holds(op.call(*args, (WRITE,)), *twin(op, *args))


@pytest.mark.parametrize("name", ["floor_divide_", "remainder_", "fmod_"])
@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_a_zero_divisor_leaves_the_target_as_it_was(name, dtype):
    target = mt.full((70, 50), 7, dtype=getattr(mt, dtype))
    divisors = mt.full((50, 140), 2, dtype=target.dtype)
    divisors[-1, -1] = 0
    for divisor in (0, mt.tensor(0), divisors[:, -1], divisors[:, 70:].t()):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            getattr(target, name)(divisor)
    assert (target == 7).all()
    getattr(target[:0], name)(0)
    getattr(target, name)(divisors[:, :70].t())
    assert (target == (3 if name == "floor_divide_" else 1)).all()


def test_any_byte_is_true(isa):
    mask = mt.from_numpy(np.uint8([0, 1, 2, 255] * 20).view(bool))
    assert (mask & mt.ones(80, dtype=mt.bool)).tolist() == [False, True, True, True] * 20
    assert (~mask).numpy().view(np.uint8).tolist() == [1, 0, 0, 0] * 20
    assert (mask * 2.0).tolist() == [0, 2, 2, 2] * 20
    assert mask.add(mask, alpha=256).numpy().view(np.uint8).tolist() == [0, 1, 1, 1] * 20


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_comparison_rounds_its_other_side_to_16_bits(dtype):
    def compared(t):
        x = t.tensor([0.1, 0.2, 2049]).to(getattr(t, dtype))
        return [(x == other).tolist() for other in (0.1, t.tensor(0.2), t.tensor([0, 0, 2049]))]

    assert compared(mt) == compared(torch)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_power_that_the_dtype_holds_is_exact(isa, dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(b, e, b**e) for b in range(-40, 41) for e in range(54) if abs(b**e) < limit]
    cases += [(b**4, e / 4, b**e) for b in range(1, 40) for e in range(1, 5)]
    bases, exponents, powers = mt.tensor(cases, dtype=getattr(mt, dtype)).unbind(1)
    assert (bases**exponents).tolist() == powers.tolist()


@pytest.mark.parametrize(("dtype", "units"), [("float32", 1), ("float64", 1.5)])
@pytest.mark.parametrize("exponent", [-7.3, -2, 0.3, 1.5, 4, 15.1, 60.7])
def test_powers_are_accurate(isa, dtype, units, exponent):
    x = np.exp(np.random.default_rng(0).uniform(-80, 80, 20_000) / max(abs(exponent), 1)).astype(
        dtype
    )
    exact = x.astype(np.longdouble) ** np.longdouble(x.dtype.type(exponent))
    error = np.abs((mt.tensor(x) ** exponent).numpy() - exact) / np.spacing(exact.astype(dtype))
    assert error.max() <= units


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_remainders_are_exact(isa, dtype):
    rng = np.random.default_rng(0)
    y = rng.uniform(-3, 3, 20_000).astype(dtype)
    x = (y * np.round(2 ** rng.uniform(0, 25, y.size))).astype(dtype)
    for x in (x, np.nextafter(x, -x), -1.3 * x):  # noqa: B020
        np.testing.assert_array_equal(mt.fmod(mt.tensor(x), mt.tensor(y)).numpy(), np.fmod(x, y))


def test_an_impossible_call_is_refused():
    add, bits = map(_native.steps.find_loop, ["add", "bitwise_not"])
    x = np.ones((2, 3), np.float32)
    for loop, inputs, output in [
        (-1, [x], x),
        (bits, [x], x),
        (add, [x, x], x),
        (add, [x, x.T, 1], x),
        (add, [x, x, 1], x.astype(np.int8)),
    ]:
        with pytest.raises(ValueError, match=r"loop|expects"):
            run_step("map", loop, "float32", inputs, [(output, False)], None)
