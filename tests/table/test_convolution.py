"""The convolution family, from the public functions down."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from native_arrays import THREAD_COUNTS, threads
from oracle import check, check_raises

import minitorch as mt
from minitorch.core.layouts import BLOCKED_FORMATS
from minitorch.kernels.blocked import convolution


@st.composite
def problems(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.sampled_from([1, 1, 2, 3, 17]))
    per_group = st.sampled_from([1, 2, 3] if groups == 17 else [1, 3, 5, 16, 17, 24])

    def per_axis(low, high):
        return draw(st.tuples(*[st.integers(low, high)] * rank))

    kernel, dilation = draw(st.sampled_from([(3,) * rank, per_axis(1, 4)])), per_axis(1, 2)
    extra = per_axis(1, 12 // rank)
    sizes = [d * (k - 1) + e for k, d, e in zip(kernel, dilation, extra, strict=True)]
    channels = draw(per_group)
    x = (draw(st.integers(1, 3)), channels * groups, *sizes)
    w = (draw(per_group) * groups, channels, *kernel)
    stride = draw(st.sampled_from([(1,) * rank, per_axis(1, 3)]))
    return (
        x,
        w,
        {"stride": stride, "padding": per_axis(0, 2), "dilation": dilation, "groups": groups},
    )


def integers(shape, dtype, reach=3):
    return mt.randint(
        -reach, reach + 1, shape, generator=mt.Generator().manual_seed(len(shape))
    ).to(dtype)


def passes(x, w, options, dtype, format):
    x, w, b = (integers(shape, dtype) for shape in (x, w, w[:1]))
    leaves = [t.requires_grad_() for t in (x.to_opaque(format) if format else x, w, b)]
    y = getattr(mt, f"conv{x.ndim - 2}d")(*leaves, **options)
    gradients = mt.autograd.grad(y, leaves, integers(y.shape, dtype))
    return [result.detach().to_dense().numpy() for result in (y, *gradients)]


@settings(max_examples=60)
@given(problems(), st.sampled_from(THREAD_COUNTS), st.sampled_from([None, "plain", "blocked"]))
def test_native_passes_equal_the_reference_kernel(isa, problem, count, format):
    format = BLOCKED_FORMATS[len(problem[0])] if format == "blocked" else format
    with threads(count), mt.profiler.trace() as events:
        ours = passes(*problem, mt.float32, format)
    convolutions = [event for event in events if event.op.startswith("convolution")]
    assert [event.backend for event in convolutions] == ["blocked", "blocked"]
    exact = not any("winograd" in event.kernel for event in convolutions)
    for got, expected in zip(ours, passes(*problem, mt.float64, None), strict=True):
        np.testing.assert_allclose(got, expected, 0, 0 if exact else 5e-5 * np.abs(expected).max())


@settings(max_examples=40)
@given(problems(), st.sampled_from(["float32", "float64"]))
def test_convolutions_and_their_transposes_agree_with_pytorch(problem, dtype):
    x, w, options = problem

    def both(t, x, w, b, c):
        y = getattr(t, f"conv{x.ndim - 2}d")(x, w, b, **options)
        extra = [stride - 1 for stride in options["stride"]]
        return y, getattr(t, f"conv_transpose{x.ndim - 2}d")(
            y, w, c, output_padding=extra, **options
        )

    check(both, x, w, w[:1], x[1:2], dtype=dtype, twice=True)


@settings(max_examples=40)
@given(problems(), st.sampled_from(THREAD_COUNTS))
def test_integer_passes_are_exact_and_wrap(isa, problem, count):
    x, w, options = problem
    x, w = (integers(shape, mt.int16, 32767) for shape in (x, w))
    b, rank = integers(w.shape[:1], mt.int32, 2**30), x.ndim - 2
    exact = getattr(mt, f"conv{rank}d")(x.double(), w.double(), b.double(), **options)
    g = integers(exact.shape, mt.int16, 32767)
    expected = [
        exact,
        getattr(mt.nn.grad, f"conv{rank}d_input")(x.shape, w.double(), g.double(), **options),
        getattr(mt.nn.grad, f"conv{rank}d_weight")(x.double(), w.shape, g.double(), **options),
    ]
    with threads(count):
        results = [
            mt.int_conv(x, w, b, **options),
            mt.int_conv_input(x.shape, w, g, **options),
            mt.int_conv_weight(x, w.shape, g, **options),
        ]
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype is mt.int32
        assert mt.equal(result, wanted.long().int())


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_spellings(dtype):
    for padding in ("same", "valid", [1, 2]):
        check(
            lambda t, x, w, p=padding: t.conv2d(x, w, padding=p, dilation=(1, 3)),
            (2, 17, 7, 9),
            (5, 17, 4, 2),
            dtype=dtype,
        )
    check(lambda t, x, w: t.conv1d(x, w, groups=3), (3, 9), (6, 1, 2), dtype=dtype)
    check(
        lambda t, x, w: t.conv_transpose3d(x, w, stride=2),
        (3, 2, 3, 2),
        (3, 4, 2, 1, 3),
        dtype=dtype,
    )


@pytest.mark.parametrize("dtype", ["int64", "int16"])
def test_ordinary_convolution_keeps_an_integer_dtype(dtype):
    check(lambda t, x, w, b: t.conv2d(x, w, b), (2, 3, 5, 5), (4, 3, 2, 2), (4,), dtype=dtype)


def test_nn_grad_exposes_the_passes():
    shapes = (2, 6, 9, 8), (4, 3, 3, 3), (2, 4, 5, 4)
    check(lambda t, x, w, g: t.nn.grad.conv2d_input(x.shape, w, g, 2, 1, 1, 2), *shapes)
    check(lambda t, x, w, g: t.nn.grad.conv2d_weight(x, w.shape, g, 2, 1, 1, 2), *shapes)


@pytest.mark.parametrize("wanted", [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_gradients_that_nobody_wants_are_skipped(wanted):
    leaves = [mt.ones(shape, requires_grad=True) for shape in ((2, 8, 5, 5), (8, 8, 3, 3), (8,))]
    y = mt.conv2d(*leaves).sum()
    with mt.profiler.trace() as events:
        mt.autograd.grad(y, leaves[wanted.index(1)])
    (request,) = [event.request for event in events if event.op == "convolution_backward"]
    assert request.split(",") == ["write" if flag else "skip" for flag in wanted]


def test_the_algorithm_follows_from_the_shape_and_the_switch(monkeypatch):
    def algorithm(weight, **options):
        x = mt.ones(16, 32, 16, 16)
        with mt.profiler.trace() as events:
            mt.conv2d(x, weight, padding=1, **options)
        return events[-1].kernel.partition(":")[2]

    assert algorithm(mt.randn(32, 32, 3, 3)) == "winograd"
    assert algorithm(mt.randn(32, 32, 5, 5), stride=2) == "winograd"
    assert algorithm(mt.randn(32, 32, 3, 3), stride=3) == "direct"
    assert algorithm(mt.ones(32, 32, 3, 3)) == "direct"
    assert algorithm(mt.randn(64, 1, 3, 3), groups=32) == "depthwise"
    monkeypatch.setattr(mt.backends.winograd, "enabled", False)
    assert algorithm(mt.randn(32, 32, 3, 3)) == "direct"


@pytest.mark.parametrize(("taps", "padding", "extra"), [(3, 1, 1), (3, 0, 0), (4, 1, 0), (5, 2, 1)])
def test_winograd_with_a_stride_agrees_with_pytorch(taps, padding, extra):
    def down_and_up(t):
        t.manual_seed(0)
        shapes = [(8, 15, 63, 64), (31, 15, taps, taps), (31,), (15,)]
        x, w, b, c = leaves = [(t.rand(shape) - 0.5).requires_grad_() for shape in shapes]
        y = t.conv2d(x, w, b, 2, padding)
        z = t.conv_transpose2d(y, w, c, 2, padding, extra)
        return [a.detach().numpy() for a in (y, z, *t.autograd.grad(z, leaves, t.rand(z.shape)))]

    with threads(2), mt.profiler.trace() as events:
        ours = down_and_up(mt)
    assert {"forward:winograd", "input_gradient:winograd"} <= {event.kernel for event in events}
    for got, expected in zip(ours, down_and_up(torch), strict=True):
        np.testing.assert_allclose(got, expected, 0, 5e-5 * np.abs(expected).max())


def test_a_gradient_penalty_passes_through_the_fused_kernels():
    def penalty(t, x, w, scale, head):
        F = t.nn.functional
        y = t.conv2d(x.relu(), w, padding=1)
        y = F.avg_pool2d(F.silu(F.batch_norm(y, None, None, scale, training=True)), 4).flatten(1)
        scores = F.gelu(F.layer_norm(y, y.shape[1:])) @ head / 16
        loss = F.cross_entropy(scores, t.arange(8) % 3)
        (slope,) = t.autograd.grad(loss, x, create_graph=True)
        return loss + (slope.flatten(1).norm(dim=1) - 1).square().mean()

    with mt.profiler.trace() as events:
        check(penalty, (8, 32, 16, 16), (32, 32, 3, 3), (32,), (512, 3))
    assert {"forward:winograd", "input_gradient:winograd"} <= {event.kernel for event in events}


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("spoiled", [None, 0, 1, 2])
def test_gradients_that_share_a_transform_are_those_of_the_direct_kernel(
    spoiled, adds, stride, monkeypatch
):
    def gradients():
        mt.manual_seed(0)
        shapes = [(8, 20, 24 * stride, 24 * stride), (20, 20, 3, 3), (8, 20, 24, 24), (20,)]
        x, w, seed, b = map(mt.randn, shapes)
        if spoiled is not None:
            (x, w, seed)[spoiled][3, 4, 1, 1] = float("inf")
        leaves = [leaf.requires_grad_() for leaf in (x, w, b)]
        y, again = (mt.conv2d(*leaves, stride, padding=1) for _ in range(2))
        with threads(2), mt.profiler.trace() as events:
            grads = mt.autograd.grad(y + again if adds else y, leaves, seed)
        return [grad.numpy() for grad in grads], {event.kernel for event in events}

    # Whether it pays depends on the size of this CPU's cache.
    monkeypatch.setattr(convolution._native.steps, "winograd_pays", lambda *_: True)
    ours, kernels = gradients()
    assert ("backward:winograd" in kernels) == (spoiled is None)
    monkeypatch.setattr(mt.backends.winograd, "enabled", False)
    for got, expected in zip(ours, gradients()[0], strict=True):
        largest = np.abs(expected[np.isfinite(expected)]).max()
        np.testing.assert_allclose(got, expected, 0, 5e-5 * largest)


@pytest.mark.parametrize(
    ("x", "w", "options"),
    [
        ((2, 4, 5, 5), (6, 3, 3, 3), {}),
        ((2, 4, 5, 5), (5, 2, 3, 3), {"groups": 2}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"groups": 0}),
        ((2, 4, 5, 5), (6, 4, 6, 3), {}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"dilation": 3}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"stride": 0}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"padding": -1}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"padding": (1, 1, 1)}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"padding": "same", "stride": 2}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"stride": 1.0}),
        ((2, 4, 5, 5), (6, 4, 3, 3), {"groups": 1.0}),
        ((2, 4, 5, 5), (6, 4, 3), {}),
        ((4, 5), (6, 4, 3, 3), {}),
    ],
)
def test_impossible_geometry_raises_as_in_pytorch(x, w, options):
    check_raises(lambda t, x, w: t.conv2d(x, w, **options), x, w)


def test_errors_name_the_shapes_and_come_before_any_kernel():
    x, w = mt.ones(8, 28, 28, 3), mt.ones(32, 3, 5, 5)
    doubles = x.permute(0, 3, 1, 2).double()
    with mt.profiler.trace() as events:
        with pytest.raises(RuntimeError, match=r"\(32, 3, 5, 5\).*\(8, 28, 28, 3\).*permute"):
            mt.conv2d(x, w)
        with pytest.raises(RuntimeError, match=r"float64 and torch\.float32"):
            mt.conv2d(doubles, w)
        with pytest.raises(RuntimeError, match="int16"):
            mt.int_conv(doubles, w)
    assert events == []
