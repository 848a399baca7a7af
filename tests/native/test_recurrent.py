import functools
from functools import partial

import native_checks
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import thread_counts
from torch.nn.utils.rnn import PackedSequence

from minitorch._native import recurrent

LAYERS = {
    "LSTM": torch.nn.LSTM,
    "GRU": torch.nn.GRU,
    "RNN_TANH": torch.nn.RNN,
    "RNN_RELU": partial(torch.nn.RNN, nonlinearity="relu"),
}
WEIGHTS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def single(tensor):
    return None if tensor is None else tensor.detach().float().numpy()


assert_close = functools.partial(native_checks.assert_close, tolerance=2e-5)


class Case:
    """One direction of a PyTorch layer in float64: its inputs, and what it makes of them."""

    def __init__(self, mode, batch_sizes, input_size, hidden, reverse=False, bias=True):
        torch.manual_seed(0)
        self.mode, self.hidden = mode, hidden
        layer = LAYERS[mode](input_size, hidden, bias=bias, bidirectional=reverse).double()
        self.weights = [getattr(layer, name + "_reverse" * reverse, None) for name in WEIGHTS]
        self.x = torch.randn(input_size, sum(batch_sizes)).double().T.requires_grad_()
        self.initial = [
            torch.randn(batch_sizes[0], hidden).double().requires_grad_()
            for _ in range(2 if mode == "LSTM" else 1)
        ]
        both = [state.expand(1 + reverse, -1, -1) for state in self.initial]
        packed = PackedSequence(self.x, torch.tensor(batch_sizes))
        output, last = layer(packed, tuple(both) if mode == "LSTM" else both[0])
        last = last if mode == "LSTM" else [last]
        self.results = [output.data[:, -hidden:], *(state[-1] for state in last)]
        matrices = map(single, self.weights[:2])
        self.problem = (mode, single(self.x), np.array(batch_sizes), reverse, *matrices)

    def check_forward(self, workspace):
        output, *last = results = [dirty(*result.shape) for result in self.results]
        biases, initial = map(single, self.weights[2:]), tuple(map(single, self.initial))
        recurrent.forward(*self.problem, *biases, initial, output, tuple(last), workspace)
        for actual, expected in zip(results, self.results, strict=True):
            assert_close(actual, expected)

    def check_backward(self, workspace, given_grads, requests):
        seeds = [
            torch.randn(result.shape) * given
            for result, given in zip(self.results, given_grads, strict=False)
        ]
        grad_output, *grad_last = (single(seed) if seed.any() else None for seed in seeds)
        inputs = [self.x, *self.weights, *self.initial]
        grads = [
            None
            if x is None or request == "skip"
            else (np.full(x.shape, 1 if request == "add" else np.nan, np.float32), request == "add")
            for x, request in zip(inputs, requests, strict=False)
        ]
        recurrent.backward(
            *self.problem, workspace, grad_output, tuple(grad_last), *grads[:5], tuple(grads[5:])
        )
        torch.autograd.backward(self.results, seeds)
        for x, grad in zip(inputs, grads, strict=True):
            if grad:
                actual, added = grad
                assert_close(actual, x.grad + added)

    def check(self, given_grads=(True,) * 3, requests=("write",) * 7):
        workspace = dirty(len(self.x), recurrent.workspace_width(self.mode, self.hidden))
        self.check_forward(workspace)
        untouched = workspace.copy()
        self.check_backward(workspace, given_grads, requests)
        assert np.array_equal(workspace, untouched)


@pytest.mark.parametrize("mode", LAYERS)
@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=6).map(lambda x: sorted(x, reverse=True)),
    st.tuples(st.integers(1, 40), st.integers(1, 140), st.booleans(), st.booleans()),
    st.tuples(*[st.booleans()] * 3),
    st.tuples(*[st.sampled_from(["write", "add", "skip"])] * 7),
    thread_counts,
)
def test_any_packed_batch(isa, mode, batch_sizes, layer, given_grads, requests, count):
    with threads(count):
        Case(mode, batch_sizes, *layer).check(given_grads, requests)


@pytest.mark.parametrize("mode", ["LSTM", "GRU"])
@pytest.mark.parametrize("batch_sizes", [[1], [1] * 6, [40, 33, 9, 2]])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_wide_layer_is_shared_among_threads(isa, mode, batch_sizes, reverse):
    with threads(7):
        Case(mode, batch_sizes, 9, 330, reverse).check()


@pytest.mark.parametrize("mode", LAYERS)
def test_a_long_sequence(isa, mode):
    Case(mode, [3] * 120, 8, 32).check()


@pytest.mark.parametrize("mode", LAYERS)
@pytest.mark.parametrize("batch_sizes", [[5, 5, 2], list(range(100, 0, -1))], ids=["short", "long"])
@pytest.mark.parametrize("reverse", [False, True])
def test_forward_needs_no_workspace(isa, mode, batch_sizes, reverse):
    Case(mode, batch_sizes, 7, 20, reverse).check_forward(None)


def one_step(mode, values, gate_weights, state):
    """The output of a cell of one unit, whose gates are each value times `gate_weights`."""
    x, w_ih = values[:, None], np.array(gate_weights, np.float32)[:, None]
    problem = (mode, x, np.array([len(x)]), False, w_ih, np.zeros_like(w_ih), None, None)
    output = dirty(*x.shape)
    recurrent.forward(*problem, (np.full_like(x, state),), output, (dirty(*x.shape),), None)
    return output[:, 0]


def test_activations_are_accurate_from_tiny_to_saturated(isa):
    sizes = np.geomspace(1e-30, 1e30, 20_000, dtype=np.float32)
    values = np.concatenate([sizes, -sizes, np.float32([0, np.nan])])
    exact = torch.tensor(values, dtype=torch.float64)
    tanh, sigmoid = one_step("RNN_TANH", values, [1], 0), one_step("GRU", values, [0, 1, 0], 1)
    np.testing.assert_allclose(tanh, exact.tanh().numpy(), rtol=1e-6)
    np.testing.assert_allclose(sigmoid, exact.sigmoid().numpy(), rtol=1e-6, atol=1e-9)


def test_an_empty_batch_has_zero_weight_gradients(isa):
    problem = ("GRU", dirty(0, 2), np.zeros(3, np.int64), False, dirty(12, 2), dirty(12, 4))
    state, workspace = dirty(0, 4), dirty(0, recurrent.workspace_width("GRU", 4))
    grads = [dirty(12, 2), dirty(12, 4), dirty(12), dirty(12)]
    recurrent.forward(*problem, None, None, (state,), dirty(0, 4), (state,), workspace)
    requests = [(grad, False) for grad in grads]
    recurrent.backward(*problem, workspace, None, (None,), None, *requests, (None,))
    assert not any(grad.any() for grad in grads)


@pytest.mark.parametrize(
    ("mode", "batch_sizes", "message"),
    [
        ("RNN_TANH", [2, 3], "must not grow"),
        ("RNN_TANH", [3, 3, -1], "must sum to the input's rows"),
        ("RNN_TANH", [3, 1], "must sum to the input's rows"),
        ("RNN_TANH", [4, 1], r"initial must have shape \(4, 4\)"),
        ("GRU", [3, 2], r"w_hh must have shape \(12, 4\)"),
        ("ELMAN", [3, 2], "mode must be"),
    ],
)
def test_wrong_arguments_are_refused(mode, batch_sizes, message):
    problem = (mode, dirty(5, 2), np.array(batch_sizes), False, dirty(4, 2), dirty(4, 4))
    with pytest.raises(ValueError, match=message):
        recurrent.forward(*problem, None, None, (dirty(3, 4),), dirty(5, 4), (dirty(3, 4),), None)
