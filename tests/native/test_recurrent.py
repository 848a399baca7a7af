from functools import partial

import native_checks
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import thread_counts
from native_steps import reals, run_step, tolerance
from torch.nn.utils.rnn import PackedSequence

from minitorch._native import steps

LAYERS = {
    "LSTM": torch.nn.LSTM,
    "GRU": torch.nn.GRU,
    "RNN_TANH": torch.nn.RNN,
    "RNN_RELU": partial(torch.nn.RNN, nonlinearity="relu"),
}
WEIGHTS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


class Case:
    """One direction of a PyTorch layer in float64: its inputs, and what it makes of them."""

    def __init__(
        self, mode, batch_sizes, input_size, hidden, reverse=False, bias=True, dtype=np.float32
    ):
        torch.manual_seed(0)
        self.mode, self.hidden, self.dtype = mode, hidden, dtype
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
        matrices = map(self.array, self.weights[:2])
        self.problem = (mode, self.array(self.x), batch_sizes, reverse, *matrices)

    def array(self, tensor):
        return None if tensor is None else tensor.detach().numpy().astype(self.dtype)

    def dirty(self, *shape):
        return dirty(*shape).astype(self.dtype)

    def assert_close(self, actual, expected):
        native_checks.assert_close(actual, expected, tolerance(self.dtype, 2e-5))

    def check_forward(self, workspace):
        output, *last = results = [self.dirty(*result.shape) for result in self.results]
        biases, initial = map(self.array, self.weights[2:]), tuple(map(self.array, self.initial))
        run_step("recur", self.problem, *biases, initial, output, tuple(last), workspace)
        for actual, expected in zip(results, self.results, strict=True):
            self.assert_close(actual, expected)

    def check_backward(self, workspace, given_grads, requests):
        seeds = [
            torch.randn(result.shape) * given
            for result, given in zip(self.results, given_grads, strict=False)
        ]
        grad_output, *grad_last = (self.array(seed) if seed.any() else None for seed in seeds)
        inputs = [self.x, *self.weights, *self.initial]
        grads = [
            None
            if x is None or request == "skip"
            else (np.full(x.shape, 1 if request == "add" else np.nan, self.dtype), request == "add")
            for x, request in zip(inputs, requests, strict=False)
        ]
        targets = [grads[0], *[*grads[5:], None][:2], *grads[1:5]]
        run_step("recur_backward", self.problem, workspace, grad_output, grad_last, targets)
        torch.autograd.backward(self.results, seeds)
        for x, grad in zip(inputs, grads, strict=True):
            if grad:
                actual, added = grad
                self.assert_close(actual, x.grad + added)

    def check(self, given_grads=(True,) * 3, requests=("write",) * 7):
        workspace = self.dirty(len(self.x), steps.workspace_width(self.mode, self.hidden))
        self.check_forward(workspace)
        untouched = workspace.copy()
        self.check_backward(workspace, given_grads, requests)
        assert np.array_equal(workspace, untouched)


@pytest.mark.parametrize("mode", LAYERS)
@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=6).map(lambda x: sorted(x, reverse=True)),
    st.tuples(st.integers(1, 40), st.integers(1, 140), st.booleans(), st.booleans(), reals),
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
    x, w_ih = values[:, None], np.array(gate_weights, values.dtype)[:, None]
    problem = (mode, x, [len(x)], False, w_ih, np.zeros_like(w_ih))
    output, last = np.full((2, *x.shape), np.nan, x.dtype)
    run_step("recur", problem, None, None, [np.full_like(x, state)], output, [last], None)
    return output[:, 0]


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 1e-15)])
def test_activations_are_accurate_from_tiny_to_saturated(isa, dtype, error):
    sizes = np.geomspace(1e-30, 1e30, 20_000, dtype=dtype)
    values = np.concatenate([sizes, -sizes, np.float32([0, np.nan])])
    exact = torch.tensor(values, dtype=torch.float64)
    tanh, sigmoid = one_step("RNN_TANH", values, [1], 0), one_step("GRU", values, [0, 1, 0], 1)
    np.testing.assert_allclose(tanh, exact.tanh().numpy(), rtol=error)
    np.testing.assert_allclose(sigmoid, exact.sigmoid().numpy(), rtol=error, atol=error / 1000)


def test_an_empty_batch_has_zero_weight_gradients(isa):
    problem = ("GRU", dirty(0, 2), [0, 0, 0], False, dirty(12, 2), dirty(12, 4))
    state, workspace = dirty(0, 4), dirty(0, steps.workspace_width("GRU", 4))
    grads = [dirty(12, 2), dirty(12, 4), dirty(12), dirty(12)]
    run_step("recur", problem, None, None, (state,), dirty(0, 4), (state,), workspace)
    requests = [(grad, False) for grad in grads]
    run_step("recur_backward", problem, workspace, None, [None], [None] * 3 + requests)
    assert not any(grad.any() for grad in grads)


@pytest.mark.parametrize(
    ("mode", "batch_sizes", "message"),
    [
        ("RNN_TANH", [2, 3], "never grow"),
        ("RNN_TANH", [3, 3, -1], "and fit"),
        ("RNN_TANH", [3, 1], "add up to the rows"),
        ("RNN_TANH", [4, 1], "shapes fit"),
        ("GRU", [3, 2], "shapes fit"),
        ("ELMAN", [3, 2], "the mode is"),
    ],
)
def test_wrong_arguments_are_refused(mode, batch_sizes, message):
    problem = (mode, dirty(5, 2), batch_sizes, False, dirty(4, 2), dirty(4, 4))
    with pytest.raises(ValueError, match=message):
        run_step("recur", problem, None, None, (dirty(3, 4),), dirty(5, 4), (dirty(3, 4),), None)
