"""Max and average pooling."""

import math

import numpy as np

from minitorch.core.gpu import module_of
from minitorch.core.windows import FILL, Averaging, AxisTable, Window
from minitorch.kernels.strided import resample, sliding


def max_pool(input: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The first maximum wins, and the last NaN. Padding never does."""
    xp, shape = module_of(input), (*input.shape[:2], *window.output)
    lowest = -np.inf if input.dtype.kind == "f" else np.iinfo(input.dtype).min
    best, winners = xp.full(shape, lowest, input.dtype), xp.full(shape, -1, np.int32)
    reads = sliding.taps(sliding.padded(input, window), window)
    real = sliding.taps(sliding.padded(xp.ones(window.input, bool), window), window)
    for number, ((_, read), (_, inside)) in enumerate(zip(reads, real, strict=True)):
        wins = inside & ((read > best) | (read != read) | (winners < 0))
        np.copyto(best, read, where=wins)
        np.copyto(winners, number, where=wins)
    return best, np.maximum(winners, 0)


def max_pool_backward(grad: np.ndarray, taps: np.ndarray, window: Window) -> np.ndarray:
    canvas = sliding.padded_canvas(grad.shape[:2], window, 0, grad)
    for number, (_, read) in enumerate(sliding.taps(canvas, window)):
        read += np.where(taps == number, grad, 0)
    return sliding.interior(canvas, window)


def pooled_pixels(taps: np.ndarray, window: Window) -> np.ndarray:
    xp = module_of(taps)
    pixels = xp.zeros(taps.shape, np.int64)
    for axis, (size, outputs, kernel, stride, padding, dilation) in enumerate(
        zip(*window, strict=True)
    ):
        later = window.kernel[axis + 1 :]
        starts = xp.arange(outputs).reshape(-1, *[1] * len(later)) * stride - padding
        pixels = pixels * size + starts + taps // math.prod(later) % kernel * dilation
    return pixels


def _sum_tables(averaging: Averaging, like: np.ndarray) -> tuple[list[AxisTable], np.ndarray]:
    """The tables that add up each window, and what to divide each sum by."""
    tables, counts = [], []
    window = averaging.window
    for axis, (size, outputs) in enumerate(zip(averaging.input, averaging.output, strict=True)):
        if window is None:
            starts = np.arange(outputs) * size // max(outputs, 1)
            ends = -(-np.arange(1, outputs + 1) * size // max(outputs, 1))
            positions = starts[:, None] + np.arange((ends - starts).max(initial=1))
            inside = counted = positions < ends[:, None]
        else:
            positions = window.positions(axis)
            inside = (positions >= 0) & (positions < size)
            with_padding = positions < size + window.padding[axis]
            counted = with_padding if averaging.count_include_pad else inside
        tables.append(AxisTable(size, np.where(inside, positions, FILL)))
        counts.append(counted.sum(1))
    return tables, module_of(like).asarray(averaging.divisor or math.prod(np.ix_(*counts)))


def avg_pool(input: np.ndarray, averaging: Averaging) -> np.ndarray:
    tables, divisors = _sum_tables(averaging, input)
    return (resample.resample(input, tables, 0) / divisors).astype(input.dtype)


def avg_pool_backward(grad: np.ndarray, averaging: Averaging) -> np.ndarray:
    tables, divisors = _sum_tables(averaging, grad)
    return resample.resample_backward((grad / divisors).astype(grad.dtype), tables)
