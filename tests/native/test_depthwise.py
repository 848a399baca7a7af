"""Small integers keep float32 exact, so every pass must equal PyTorch's."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, threads, unblock
from native_blocked import depthwise
from native_checks import convolution_passes, thread_counts


@dataclass
class Layer:
    batch: int
    channels: int
    multiplier: int
    size: list
    kernel: list
    stride: list
    padding: list
    dilation: list

    @property
    def options(self):
        return self.stride, self.padding, self.dilation, self.channels

    def solve(self):
        draw = functools.partial(np.random.default_rng(0).integers, -3, 4)
        filters = self.channels * self.multiplier
        shapes = (self.batch, self.channels, *self.size), (filters, 1, *self.kernel), (filters,)
        return convolution_passes(map(draw, shapes), self.options, draw)


@st.composite
def layers(draw):
    rank = draw(st.integers(1, 3))
    axes = []
    for _ in range(rank):
        kernel, stride, dilation = (draw(st.integers(1, most)) for most in (5, 3, 3))
        padding = draw(st.integers(0, 4))
        least = max(1, (kernel - 1) * dilation + 1 - 2 * padding)
        size = least + draw(st.integers(0, (70, 20, 5)[rank - 1]))
        axes.append((size, kernel, stride, padding, dilation))
    batch, channels = draw(st.integers(0, 3)), draw(st.integers(1, 35))
    multiplier = draw(st.sampled_from([1, 1, 2, 3] + [17] * (rank == 1)))
    return Layer(batch, channels, multiplier, *map(list, zip(*axes, strict=True)))


def fresh(like, add):
    return np.full_like(like, 2 if add else np.nan)


@settings(max_examples=60)
@given(layers(), thread_counts, st.booleans())
@example(Layer(5, 40, 1, [33, 31], [3, 3], [1, 1], [1, 1], [1, 1]), 7, False)
@example(Layer(1, 24, 2, [40, 41], [5, 5], [2, 2], [2, 2], [1, 1]), 16, True)
def test_all_passes(isa, layer, count, add):
    x, weight, bias, grad, *expected = layer.solve()
    y, dx, dw, db = (fresh(array, add) for array in expected)
    y, dx = (block(a) if add else dirty_blocked(*a.shape) for a in (y, dx))
    transposed_bias = bias[: layer.channels]
    expected[1] += transposed_bias.reshape(-1, *[1] * len(layer.size))
    with threads(count):
        depthwise.forward(block(x), weight, bias, (y, add), *layer.options)
        depthwise.input_gradient(block(grad), weight, transposed_bias, (dx, add), *layer.options)
        depthwise.weight_gradient(block(grad), block(x), (dw, add), (db, add), *layer.options)
    results = unblock(y, len(weight)), unblock(dx, layer.channels), dw, db
    for result, want in zip(results, expected, strict=True):
        assert np.array_equal(result, want + 2 * add)


SMALL = Layer(2, 19, 2, [9, 7], [3, 3], [2, 1], [1, 1], [1, 2])


def test_each_parameter_gradient_alone(isa):
    x, weight, bias, grad, _, _, want_dw, want_db = SMALL.solve()
    dw, db = dirty(*weight.shape), dirty(*bias.shape)
    depthwise.weight_gradient(block(grad), block(x), (dw, False), None, *SMALL.options)
    depthwise.bias_gradient(block(grad), block(x), weight, (db, False), *SMALL.options)
    assert np.array_equal(dw, want_dw)
    assert np.array_equal(db, want_db)


def test_a_nan_reaches_only_the_outputs_that_read_it(isa):
    x, weight, _, grad, *_ = SMALL.solve()
    x[1, 18, 4, 3] = np.nan
    y = dirty_blocked(*grad.shape)
    depthwise.forward(block(x), weight, None, (y, False), *SMALL.options)
    want = torch.conv2d(
        torch.tensor(x).double(), torch.tensor(weight).double(), None, *SMALL.options
    )
    assert np.array_equal(unblock(y, len(weight)), want.numpy(), equal_nan=True)


@pytest.mark.parametrize(
    ("weight", "groups", "message"),
    [
        ((16, 2, 3), 8, "each group is a channel"),
        ((24, 1, 3), 16, "groups divide"),
        ((32, 1, 3), 32, "shapes fit"),
    ],
)
def test_mismatched_arrays_are_refused(weight, groups, message):
    x, y = dirty_blocked(1, 16, 8), dirty_blocked(1, 16, 6)
    with pytest.raises(ValueError, match=message):
        depthwise.forward(x, dirty(*weight), None, (y, False), [1], [0], [1], groups)
