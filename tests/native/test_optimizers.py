import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import assert_close, generators, leaf, normal, thread_counts

from minitorch._native import optimizers

SHAPES = [(), (3, 5), (0,), (16,), (130, 257), (1000,)]
ADAM_STATE = ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"]
# The kernel, the options that it takes after the shared ones, and its state.
KERNELS = {
    "SGD": (optimizers.sgd, ["momentum", "dampening", "nesterov"], ["momentum_buffer"]),
    "Adam": (optimizers.adam, ["betas", "eps", "decoupled_weight_decay"], ADAM_STATE),
    "Adadelta": (optimizers.adadelta, ["rho", "eps"], ["square_avg", "acc_delta"]),
    "Adagrad": (optimizers.adagrad, ["lr_decay", "eps"], ["sum"]),
    "RMSprop": (
        optimizers.rmsprop,
        ["alpha", "eps", "momentum"],
        ["square_avg", "grad_avg", "momentum_buffer"],
    ),
}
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
]


@pytest.mark.parametrize(("name", "options"), CASES)
@settings(max_examples=8)
@given(st.sampled_from([0, 0.1]), st.booleans(), generators, thread_counts)
def test_steps_match_pytorch(isa, name, options, decay, maximize, rng, count):
    kernel, option_names, state_names = KERNELS[name]
    values = [normal(rng, *shape) for shape in SHAPES]
    references = [leaf(value) for value in values]
    oracle = getattr(torch.optim, name)(
        references, lr=0.05, weight_decay=decay, maximize=maximize, **options
    )
    arguments = np.hstack([np.array(oracle.defaults[key], object) for key in option_names])
    states, steps = [{} for _ in values], [0] * len(values)
    for _ in range(5):
        active = np.flatnonzero(rng.random(len(values)) < 0.8)  # so step counts drift apart
        grads = {i: normal(rng, *SHAPES[i]) for i in active}
        for i, reference in enumerate(references):
            reference.grad = torch.tensor(grads[i]).double() if i in grads else None
        oracle.step()
        entries = []
        for i, grad in grads.items():
            steps[i] += 1
            for key in oracle.state[references[i]].keys() & state_names:
                fresh = dirty(*SHAPES[i]) if name == "SGD" else np.zeros_like(grad)
                states[i].setdefault(key, fresh)
            entries.append((values[i], grad, steps[i], *map(states[i].get, state_names)))
        with threads(count):
            kernel(entries, 0.05, decay, maximize, *arguments)
        for value, state, reference in zip(values, states, references, strict=True):
            assert_close(value, reference)
            for key, array in state.items():
                assert_close(array, oracle.state[reference][key])


def test_a_parameter_listed_twice_takes_both_steps(isa):
    value, grad = np.zeros(100_000, np.float32), np.ones(100_000, np.float32)
    with threads(2):
        optimizers.sgd([(value, grad, 1, None)] * 2, 1, 0, False, 0, 0, False)
    assert (value == -2).all()


def test_a_bad_entry_is_refused_before_any_write():
    value, ones = np.zeros(4, np.float32), np.ones(4, np.float32)
    good = (value, ones, 1, ones.copy())
    for bad, message in [
        ((dirty(4), dirty(5), 1, dirty(4)), "grad must have shape"),
        ((dirty(4), dirty(4), 1, None), "state must be a NumPy array"),
        ((dirty(4), dirty(4), 1), "an entry must be the tuple"),
    ]:
        with pytest.raises(ValueError, match=message):
            optimizers.adagrad([good, bad], 1, 0, False, 0, 0)
    assert not value.any()
