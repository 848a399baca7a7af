"""Direct convolution, on small integers: float32 sums of those are exact in any order."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, threads, unblock
from native_blocked import conv
from native_checks import thread_counts


@dataclass(frozen=True)
class Layer:
    batch: int
    in_channels: int
    out_channels: int
    size: tuple
    kernel: tuple
    stride: tuple
    padding: tuple
    dilation: tuple
    groups: int

    @property
    def options(self):
        return self.stride, self.padding, self.dilation, self.groups

    @property
    def shapes(self):
        """Of the input, the weight and the output."""
        axes = zip(self.size, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        output = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes]
        return (
            (self.batch, self.in_channels, *self.size),
            (self.out_channels, self.in_channels // self.groups, *self.kernel),
            (self.batch, self.out_channels, *output),
        )


def layer(batch, in_channels, out_channels, size, kernel, stride=1, padding=0, groups=1):
    each = [(value,) * len(size) for value in (kernel, stride, padding, 1)]
    return Layer(batch, in_channels, out_channels, size, *each, groups)


@st.composite
def layers(draw):
    rank = draw(st.integers(1, 3))
    axes = []
    for _ in range(rank):
        kernel, stride = draw(st.integers(1, 6 - rank)), draw(st.integers(1, 4))
        padding, dilation = draw(st.integers(0, 4)), draw(st.integers(1, 3))
        least = max(1, dilation * (kernel - 1) + 1 - 2 * padding)
        size = least + draw(st.integers(0, (90, 12, 4)[rank - 1]))
        axes.append((size, kernel, stride, padding, dilation))
    groups = draw(st.sampled_from([1, 1, 1, 2, 3, 5]))
    channels = st.sampled_from([1, 2, 3, 7, 8, 15, 16, 17, 24, 32, 45, 64, 83][: 14 - groups])
    in_channels, out_channels = groups * draw(channels), groups * draw(channels)
    return Layer(
        draw(st.integers(0, 5)), in_channels, out_channels, *zip(*axes, strict=True), groups
    )


# Large enough for several chunks of channels, steps of pixels and parts.
LARGE_LAYERS = [
    layer(3, 300, 200, (4, 4), 3, padding=1),
    layer(2, 1100, 70, (5, 5), 1),
    layer(5, 20, 24, (37, 41), 3, stride=2, padding=1),
    layer(2, 3, 20, (70, 70), 7, stride=2, padding=3),
    layer(3, 70, 3, (40, 40), 3, padding=1),
    layer(2, 40, 40, (5000,), 3, padding=1),
    layer(1, 2, 70, (1500,), 1200, stride=7, padding=30),
    layer(2, 270, 290, (5, 5), 3, padding=1, groups=2),
]


def expected(case, x, weight, grad):
    """The output and the gradients of input, weight and bias, from PyTorch in float64."""
    x, weight = (torch.tensor(a.astype(np.float64), requires_grad=True) for a in (x, weight))
    output = getattr(torch, f"conv{len(case.size)}d")(x, weight, None, *case.options)
    output.backward(torch.tensor(grad.astype(np.float64)))
    bias_grad = grad.astype(np.float64).sum(axis=(0, *range(2, grad.ndim)))
    return output.detach().numpy(), x.grad.numpy(), weight.grad.numpy(), bias_grad


def check_passes(case, *, add=False, biased=True, lay_out=block, dtype=np.float32, largest=3):
    rng = np.random.default_rng(0)
    sums = np.float32 if dtype == np.float32 else np.int32

    def draw(shape, dtype):
        return rng.integers(-largest - 1, largest + 1, shape).astype(dtype)

    def check(run, want, bias=None):
        blocked = bias is not None
        before = draw(want.shape, sums)
        result = block(before) if blocked else before.copy()
        if not add:
            result.view(np.int32)[...] = -1  # NaN, as a float
        run((result, add))
        want = want + before * add
        if blocked:
            result = unblock(result, want.shape[1])
            want += bias.reshape(-1, *[1] * len(case.size)) * biased
        np.testing.assert_array_equal(result, want.astype(np.int64).astype(sums))

    x, weight, grad = (draw(shape, dtype) for shape in case.shapes)
    output, input_grad, weight_grad, bias_grad = expected(case, x, weight, grad)
    x, grad = lay_out(x), block(grad)
    for run, source, want in (conv.forward, x, output), (conv.input_gradient, grad, input_grad):
        bias = draw(want.shape[1], sums)
        operands = source, weight, bias if biased else None
        check(
            lambda out, run=run, operands=operands: run(*operands, out, *case.options), want, bias
        )

    def gradients(weight_request, bias_request):
        conv.weight_gradient(grad, x, weight_request, bias_request, *case.options)

    if biased:
        check(lambda w: check(lambda b: gradients(w, b), bias_grad), weight_grad)
    else:
        check(lambda w: gradients(w, None), weight_grad)
        check(lambda b: conv.bias_gradient(grad, x, weight, b, *case.options), bias_grad)


@settings(max_examples=120)
@given(layers(), thread_counts, st.booleans(), st.booleans())
def test_any_geometry(isa, case, count, add, biased):
    with threads(count):
        check_passes(case, add=add, biased=biased)


@settings(max_examples=40)
@given(
    layers(),
    st.integers(1, 4),
    st.integers(8, 70),
    st.booleans(),
    st.booleans(),
    thread_counts,
)
def test_few_channels_on_one_side(isa, case, few, many, last_layer, add, count):
    inputs, outputs = (many, few) if last_layer else (few, many)
    with threads(count):
        check_passes(replace(case, in_channels=inputs, out_channels=outputs, groups=1), add=add)


@pytest.mark.parametrize("count", [1, 3, 64])
@pytest.mark.parametrize("case", LARGE_LAYERS)
def test_large_layers(isa, case, count):
    with threads(count):
        check_passes(case, add=count == 3)


PLAIN_LAYOUTS = [
    lambda x: x,
    lambda x: np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1),
    lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
]


@settings(max_examples=40)
@given(layers(), st.integers(1, 4), st.sampled_from(PLAIN_LAYOUTS), thread_counts)
def test_plain_input(isa, case, channels, lay_out, count):
    with threads(count):
        check_passes(replace(case, in_channels=channels, groups=1), lay_out=lay_out)


def run_passes(case, x, weight, grad):
    output, input_grad = dirty_blocked(*grad.shape), dirty_blocked(*x.shape)
    weight_grad, bias_grad = dirty(*weight.shape), dirty(case.out_channels)
    conv.forward(block(x), weight, None, (output, False), *case.options)
    conv.input_gradient(block(grad), weight, None, (input_grad, False), *case.options)
    requests = (weight_grad, False), (bias_grad, False)
    conv.weight_gradient(block(grad), block(x), *requests, *case.options)
    output, input_grad = unblock(output, case.out_channels), unblock(input_grad, case.in_channels)
    return output, input_grad, weight_grad, bias_grad


def normal_arrays(case):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in case.shapes]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("group", range(3))
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 2), (5, 3), (20, 27)])
def test_a_non_finite_value_stays_in_its_group(isa, inputs, outputs, group, value):
    case = layer(2, 3 * inputs, 3 * outputs, (5, 5), 3, padding=1, groups=3)
    x, weight, grad = normal_arrays(case)
    x[:, group * inputs : (group + 1) * inputs] = value
    grad[:, group * outputs : (group + 1) * outputs] = value
    output, input_grad, weight_grad, bias_grad = run_passes(case, x, weight, grad)
    for result in output.swapaxes(0, 1), input_grad.swapaxes(0, 1), weight_grad, bias_grad:
        finite = np.isfinite(result).reshape(3, -1).mean(axis=1)
        assert finite.tolist() == [index != group for index in range(3)]


@pytest.mark.parametrize("count", [2, 7])
def test_real_values_are_close_and_repeat(isa, count):
    case = layer(16, 24, 40, (20, 20), 3, padding=1)
    arrays = normal_arrays(case)
    with threads(count):
        first, second = run_passes(case, *arrays), run_passes(case, *arrays)
    for result, again, want in zip(first, second, expected(case, *arrays), strict=True):
        np.testing.assert_array_equal(result, again)
        assert np.abs(result - want).max() < 2e-6 * np.abs(want).max()


def test_a_larger_output_sees_more_padding_on_the_far_side(isa):
    output = dirty_blocked(1, 1, 6)
    x = np.float32([[[1, 2, 3]]])
    conv.forward(x, np.float32([[[1, 10]]]), np.float32([0.5]), (output, False), [1], [1], [1], 1)
    assert unblock(output, 1).ravel().tolist() == [10.5, 21.5, 32.5, 3.5, 0.5, 0.5]


def test_no_input_channels_give_the_bias(isa):
    output = dirty_blocked(1, 2, 3)
    bias = np.float32([1, 2])
    conv.forward(dirty_blocked(1, 0, 3), dirty(2, 0, 1), bias, (output, False), [1], [0], [1], 1)
    assert unblock(output, 2).tolist() == [[[1, 1, 1], [2, 2, 2]]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": dirty_blocked(2, 17, 5)}, "shapes fit"),
        ({"input": dirty_blocked(3, 8, 5)}, "shapes fit"),
        ({"input": dirty(2, 8, 5)}, "at most 4 channels"),
        ({"input": dirty(2, 2, 5), "weight": dirty(6, 3, 3)}, "the problem's shape"),
        ({"weight": dirty(6, 8, 3, 3)}, "one value for each axis"),
        ({"weight": np.zeros((6, 8, 3))}, "has its dtype"),
        ({"bias": dirty(5)}, "shapes fit"),
        ({"output": (dirty_blocked(2, 17, 3), False)}, "shapes fit"),
        ({"stride": [0]}, "out of range"),
        ({"groups": 4}, "groups divide"),
        ({"groups": 0}, "groups divide"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    arguments = {
        "input": dirty_blocked(2, 8, 5),
        "weight": dirty(6, 8, 3),
        "bias": None,
        "output": (dirty_blocked(2, 6, 3), False),
        "stride": [1],
        "padding": [0],
        "dilation": [1],
        "groups": 1,
    }
    with pytest.raises(ValueError, match=message):
        conv.forward(*(arguments | change).values())
