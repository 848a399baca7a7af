"""Resampling and pooling of plain images, against the NumPy kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import assert_close, generators, thread_counts
from oracle import check

import minitorch as mt
from minitorch.core import windows
from minitorch.core.windows import Averaging, AxisTable, Window
from minitorch.kernels.strided import pooling, resample
from minitorch.nn import functional as F
from minitorch.ops.generated import functions as table

TOLERANCES = {np.float32: 1e-5, np.float64: 1e-13}
floats = st.sampled_from(list(TOLERANCES))


def images(rng, dtype, sizes, leading=None):
    shape = (*(leading or rng.integers(1, 5, 2)), *sizes)
    array = rng.standard_normal(shape).astype(dtype)
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1) if rng.random() < 0.4 else array


def random_sizes(rng, rank):
    return tuple(rng.integers(1, [2600, 60, 14][rank - 1], rank).tolist())


def random_window(rng, rank, dilates):
    kernel, stride = rng.integers(1, 5, (2, rank))
    dilation, padding = rng.integers(1, 2 + dilates, rank), rng.integers(0, kernel // 2 + 1)
    sizes = np.maximum(random_sizes(rng, rank), dilation * (kernel - 1) + 1 - 2 * padding)
    output = (sizes + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
    return Window(*(tuple(x.tolist()) for x in (sizes, output, kernel, stride, padding, dilation)))


@given(generators, floats, st.integers(1, 3), thread_counts)
def test_resampling(isa, rng, dtype, rank, count):
    sizes, outputs, taps = random_sizes(rng, rank), random_sizes(rng, rank), rng.integers(1, 4)
    tables = tuple(
        AxisTable(size, rng.integers(-1, size, (n, taps)), rng.random((n, taps)))
        for size, n in zip(sizes, outputs, strict=True)
    )
    x = images(rng, dtype, sizes)
    grad = images(rng, dtype, outputs, x.shape[:2])
    with threads(count):
        y = table._resample(mt.from_numpy(x), tables, 0)
        back = table._resample_backward(mt.from_numpy(grad), tables)
    assert_close(y.numpy(), resample.resample(x.astype(float), tables, 0), TOLERANCES[dtype])
    assert_close(
        back.numpy(), resample.resample_backward(grad.astype(float), tables), TOLERANCES[dtype]
    )


@given(generators, floats, st.integers(1, 3), st.booleans(), thread_counts)
def test_average_pooling(isa, rng, dtype, rank, is_adaptive, count):
    window = random_window(rng, rank, False)
    averaging = Averaging(*window[:2], window, rng.random() < 0.5, rng.choice([None, 3]))
    if is_adaptive:
        averaging = Averaging(window.input, random_sizes(rng, rank))
    x = images(rng, dtype, averaging.input)
    grad = images(rng, dtype, averaging.output, x.shape[:2])
    with threads(count):
        y = table._avg_pool(mt.from_numpy(x), averaging)
        back = table._avg_pool_backward(mt.from_numpy(grad), averaging)
    assert_close(y.numpy(), pooling.avg_pool(x, averaging), TOLERANCES[dtype])
    assert_close(back.numpy(), pooling.avg_pool_backward(grad, averaging), TOLERANCES[dtype])


@given(generators, floats, st.integers(1, 3), thread_counts)
def test_max_pooling_with_ties_and_nan(isa, rng, dtype, rank, count):
    window = random_window(rng, rank, True)
    x = images(rng, dtype, window.input).round()
    x[x > 1], x[x < 0] = np.nan, -np.inf
    grad = images(rng, dtype, window.output, x.shape[:2]).round()
    with threads(count):
        y, taps = table._max_pool(mt.from_numpy(x), window)
        back = table._max_pool_backward(mt.from_numpy(grad), taps, window)
    expected, winners = pooling.max_pool(x, window)
    np.testing.assert_array_equal(y.numpy(), expected)
    np.testing.assert_array_equal(taps.numpy(), winners)
    np.testing.assert_array_equal(back.numpy(), pooling.max_pool_backward(grad, winners, window))


FEW_CHANNELS = {
    "interpolate": lambda f, x: f.interpolate(x, scale_factor=1.5, mode="bilinear"),
    "max_pool": lambda f, x: f.max_pool2d(x, 2),
    "avg_pool": lambda f, x: f.avg_pool2d(x, 2),
    "pad": lambda f, x: f.pad(x, (1, 2, 3, 4), "reflect"),
    "convolution": lambda f, x: f.conv2d(x, x.new_ones(3, 3, 1, 1)),
    "transposed": lambda f, x: f.conv_transpose2d(x, x.new_ones(3, 3, 1, 1)),
}


@pytest.mark.parametrize("name", FEW_CHANNELS)
def test_large_images_of_few_channels_stay_plain(name):
    shape, function = (1, 3, 128, 128), FEW_CHANNELS[name]
    assert function(F, mt.ones(shape)).format == "plain"
    check(lambda t, x: function(t.nn.functional, x), shape)
    opaque = function(F, mt.ones(shape).to_opaque("nChw16c"))
    assert opaque.is_opaque and mt.allclose(opaque.to_dense(), function(F, mt.ones(shape)))


def test_plans_do_not_keep_tables_beyond_their_budget(monkeypatch):
    monkeypatch.setattr(windows, "_CACHED_BYTES", 2**16)
    for size in range(1000, 1100):
        F.interpolate(mt.ones(1, 1, 7), size, mode="linear")
    assert mt._native.core.count_plans() < 20
