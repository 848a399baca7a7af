import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import assert_close, generators, leaf, thread_counts
from native_steps import reals, run_step, tolerance

import minitorch

SHAPES = [(), (3, 5), (0,), (16,), (130, 257), (1000,)]
# A large eps shows where it enters, and keeps steps well conditioned where a gradient is near 0.
CASES = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {"eps": 1e-2}),
    ("Adam", {"eps": 1e-2, "betas": (0.3, 0.5), "amsgrad": True}),
    ("Adam", {"decoupled_weight_decay": True}),
    ("Adadelta", {"rho": 0.8, "eps": 1e-2}),
    ("Adagrad", {"lr_decay": 0.1, "eps": 1e-2}),
    ("RMSprop", {"eps": 1e-2}),
    ("RMSprop", {"eps": 1e-2, "alpha": 0.9, "centered": True, "momentum": 0.7}),
    ("Adamax", {"eps": 1e-2, "betas": (0.7, 0.8)}),
    ("NAdam", {"eps": 1e-2, "momentum_decay": 0.5}),
    ("NAdam", {"eps": 1e-2, "decoupled_weight_decay": True}),
    ("RAdam", {"eps": 1e-2, "betas": (0.7, 0.9)}),
    ("RAdam", {"eps": 1e-2, "decoupled_weight_decay": True}),
]


@pytest.mark.parametrize(("name", "options"), CASES)
@settings(max_examples=8)
@given(st.sampled_from([0, 0.1]), st.booleans(), generators, thread_counts, reals)
def test_steps_match_pytorch(isa, name, options, decay, maximize, rng, count, dtype):
    values = [np.asarray(rng.standard_normal(shape, dtype)) for shape in SHAPES]
    references, ours = [leaf(x) for x in values], [minitorch.from_numpy(x) for x in values]
    options = options | {"lr": 0.05, "weight_decay": decay, "maximize": maximize}
    oracle = getattr(torch.optim, name)(references, **options)
    optimizer = getattr(minitorch.optim, name)(ours, **options)
    for _ in range(8):
        for shape, p, reference in zip(SHAPES, ours, references, strict=True):
            grad = np.asarray(rng.standard_normal(shape[::-1], dtype)).T
            is_active = rng.random() < 0.9  # so step counts drift apart
            p.grad = minitorch.from_numpy(grad) if is_active else None
            reference.grad = torch.tensor(grad).double() if is_active else None
        oracle.step()
        with threads(count):
            optimizer.step()
    for p, reference in zip(ours, references, strict=True):
        assert_close(p.numpy(), reference, tolerance(dtype, 1e-5))
        for key, state in oracle.state[reference].items():
            assert_close(optimizer.state[p][key].numpy(), state, tolerance(dtype, 1e-5))


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_a_changing_rate_needs_no_new_plan(name):
    params = [minitorch.ones(3, dtype=d) for d in [minitorch.float32, minitorch.float64] * 40]
    optimizer = getattr(minitorch.optim, name)(params, lr=0.1)
    for p in params:
        p.grad = minitorch.ones_like(p)
    optimizer.step()
    plans = minitorch._native.core.count_plans()
    for lr in np.geomspace(0.5, 1e-9, 20):
        optimizer.param_groups[0]["lr"] = lr
        optimizer.step()
    assert minitorch._native.core.count_plans() == plans
    assert params[0][0] < 1
    assert all(p.equal(params[index % 2]) for index, p in enumerate(params))


def test_a_parameter_listed_twice_takes_both_steps(isa):
    value, grad = np.zeros(100_000, np.float32), np.ones(100_000, np.float32)
    with threads(2):
        run_step("optimize", "sgd", [(value, grad, [None], [])] * 2, {"lr": 1})
    assert (value == -2).all()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ((dirty(4), dirty(5), [dirty(4)], [dirty(1)]), "shapes fit"),
        ((dirty(4), dirty(4), [None], [dirty(1)]), "a required state"),
        ((dirty(4), dirty(4), [dirty(4)], []), "states and counters"),
        ((dirty(4), dirty(4), [dirty(4)], [dirty(0)]), "a counter is one"),
        ((dirty(4), dirty(8)[::2], [dirty(4)], [dirty(1)]), "lies as its parameter"),
        ((dirty(8)[::2], dirty(8)[::2], [dirty(8)[::2]], [dirty(1)]), "fills its memory"),
    ],
)
def test_a_bad_entry_is_refused(entry, message):
    with pytest.raises(ValueError, match=message):
        run_step("optimize", "adagrad", [entry], {"lr": 1})
