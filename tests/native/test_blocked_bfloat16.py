"""The kernels that read blocked bfloat16 as it lies."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import pairs_of_bfloat16, threads

import minitorch as mt
from minitorch.core import buffers
from minitorch.core.tensor import from_blocked
from minitorch.kernels import copying

F = mt.nn.functional


def results(t, shapes, function, **options):
    """The output and the three gradients. Small integers make every sum exact."""
    rng, working = np.random.default_rng(0), mt.bfloat16 if t is mt else t.float64
    leaves = [t.tensor(rng.integers(-3, 4, s), dtype=working, requires_grad=True) for s in shapes]
    output = getattr(t.nn.functional, function)(*leaves, **options)
    grad = t.tensor(rng.integers(-3, 4, output.shape), dtype=working)
    found = [output, *t.autograd.grad(output, leaves, grad)]
    assert all(x.dtype is working for x in found)
    return [x.bfloat16().tolist() for x in found]


@pytest.mark.parametrize("in_pairs", [False, True])
@settings(max_examples=30)
@given(
    st.integers(1, 3),
    st.tuples(st.integers(1, 40), st.integers(1, 70)),
    st.sampled_from([1, 1, 2, 3]),
    st.sampled_from([(1, 1), (1, 2), (4, 4), (7, 2)]),
    st.booleans(),
)
def test_direct_convolution(isa, in_pairs, batch, widths, groups, kernel_and_stride, is_transposed):
    (inputs, outputs), (kernel, stride) = widths, kernel_and_stride
    channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    shapes = (batch, groups * inputs, 7, 9), (*channels, kernel, kernel), (groups * outputs,)
    function = "conv_transpose2d" if is_transposed else "conv2d"
    options = {"stride": stride, "padding": kernel // 2, "groups": groups}
    with pairs_of_bfloat16(in_pairs), mt.backends.winograd.flags(enabled=False):
        ours = results(mt, shapes, function, **options)
    assert ours == results(torch, shapes, function, **options)


@pytest.mark.parametrize("in_pairs", [False, True])
@pytest.mark.parametrize("shape", [(23, 3, 40, 40), (11, 20, 64, 64), (0, 20, 4, 4)])
def test_a_batch_of_several_slices(isa, in_pairs, shape):
    shapes = shape, (24, shape[1], 1, 1), (24,)
    with pairs_of_bfloat16(in_pairs), threads(1):
        ours = results(mt, shapes, "conv2d", stride=2)
    assert ours == results(torch, shapes, "conv2d", stride=2)


def blocked(tensor):
    return from_blocked(buffers.to_blocked(tensor._plain_array()))


def check_rounded_once(monkeypatch, layer, values, parameters):
    """The activations are those of float32 in every bit that they keep, and are never copied."""

    def run(dtype):
        x = blocked(values.to(dtype)).requires_grad_()
        y = layer(x, *parameters)
        grad = mt.randn(y.shape, generator=mt.Generator().manual_seed(1)).bfloat16()
        to_x, *others = mt.autograd.grad(y, (x, *parameters), blocked(grad.to(dtype)))
        assert y.dtype is to_x.dtype is dtype
        return [y, to_x], others

    (expected, wide_others), copies = run(mt.float32), []
    copy = copying._copy_lanes
    with monkeypatch.context() as patch:
        patch.setattr(copying, "_copy_lanes", lambda *two: copies.append(copy(*two)))
        found, others = run(mt.bfloat16)
    assert not copies
    for ours, wide in zip(found, expected, strict=True):
        mt.testing.assert_close(ours, wide.bfloat16(), rtol=0, atol=0)
    return others, wide_others


CONVOLUTIONS = {
    "3x3": ("winograd", (4, 40, 21, 18), (52, 40, 3, 3), {"padding": 1}),
    "deep": ("winograd", (8, 128, 8, 8), (256, 128, 3, 3), {"padding": 1}),
    "stride": ("winograd", (4, 64, 30, 30), (64, 64, 5, 5), {"padding": 2, "stride": 2}),
    "dilated": ("winograd", (4, 64, 301), (64, 64, 5), {"padding": 4, "dilation": 2}),
    "volume": ("winograd", (2, 32, 5, 12, 12), (32, 32, 3, 3, 3), {"padding": 1}),
    "depthwise": ("depthwise", (3, 22, 13, 9), (22, 1, 7, 7), {"padding": 3, "groups": 22}),
    "halving": ("depthwise", (3, 40, 11, 70), (40, 1, 3, 3), {"stride": 2, "groups": 40}),
    "multiplier": ("depthwise", (2, 22, 12, 11), (66, 1, 3, 3), {"groups": 22}),
}


@pytest.mark.parametrize("case", CONVOLUTIONS.values(), ids=CONVOLUTIONS)
@pytest.mark.parametrize("has_spike", [False, True])  # which Winograd leaves to the direct kernel
def test_a_convolution_gives_its_float32_result_rounded_once(isa, case, has_spike, monkeypatch):
    algorithm, shape, weight_shape, options = case
    mt.manual_seed(0)
    values = mt.randn(shape).bfloat16()
    values[1, 0].view(-1)[40] *= 1e4 if has_spike else 1
    parameters = [
        mt.randn(size).div(8).bfloat16().float().requires_grad_()
        for size in (weight_shape, weight_shape[:1])
    ]

    def layer(x, weight, bias):
        convolve = getattr(F, f"conv{x.ndim - 2}d")
        return convolve(x, weight.to(x.dtype), bias.to(x.dtype), **options)

    with mt.profiler.trace() as events:
        others, expected = check_rounded_once(monkeypatch, layer, values, parameters)
    assert {e.kernel for e in events if e.op == "convolution"} == {f"forward:{algorithm}"}
    mt.testing.assert_close(others, expected, rtol=2**-8, atol=1e-4)


# Weights are short in binary, so it makes no difference which products a compiler fuses with sums.
MOVES = {
    "max": lambda x: F.max_pool2d(x, 3, 2, 1),
    "max of many": lambda x: F.max_pool2d(x, (3, 99), 1),
    "average": lambda x: F.avg_pool2d(x, 4, 1, 1),
    "skipping": lambda x: F.avg_pool2d(x, 2, 3),
    "adaptive": lambda x: F.adaptive_avg_pool2d(x, (6, 149)),
    "global": lambda x: F.adaptive_avg_pool2d(x, 1),
    "bilinear": lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
    "nearest": lambda x: F.interpolate(x, scale_factor=2),
    "reflection": lambda x: F.pad(x, (3, 2, 1, 4), "reflect"),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_pooling_and_resampling_round_once(isa, move, monkeypatch):
    mt.manual_seed(0)
    check_rounded_once(monkeypatch, move, mt.randn(2, 22, 7, 150).bfloat16(), [])


def test_a_second_gradient_is_added_to_the_first(isa):
    def run(t, dtype):
        rng = np.random.default_rng(0)
        x, wide, narrow = (
            t.tensor(rng.integers(-1, 2, shape), dtype=dtype, requires_grad=True)
            for shape in ((2, 16, 6, 6), (16, 16, 1, 1), (16, 1, 3, 3))
        )
        f = t.nn.functional
        h = f.conv2d(x, wide)
        uses = f.conv2d(h, wide), f.max_pool2d(h, 2), f.conv2d(h, narrow, groups=16)
        more = f.avg_pool2d(h, 2), f.interpolate(h, scale_factor=2), f.conv2d(h, wide)
        return t.autograd.grad([y.sum() for y in (*uses, *more)], h)[0].tolist()

    assert run(mt, mt.bfloat16) == run(torch, torch.float64)


NORMS = {
    "batch": lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    "running": lambda x, w, b: F.batch_norm(x, b.detach(), w.detach().abs(), w, b),
    "group": lambda x, w, b: F.group_norm(x, 2, w, b),
}


@pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)
@pytest.mark.parametrize("shape", [(3, 22, 5, 7), (2, 32, 4000), (8, 6, 2, 3, 4)])
def test_a_norm_gives_its_float32_result_rounded_once(isa, norm, shape, monkeypatch):
    mt.manual_seed(0)
    values = mt.randn(shape).bfloat16()
    parameters = [mt.randn(shape[1], requires_grad=True) for _ in range(2)]
    others, expected = check_rounded_once(monkeypatch, norm, values, parameters)
    mt.testing.assert_close(others, expected, rtol=0, atol=0)
