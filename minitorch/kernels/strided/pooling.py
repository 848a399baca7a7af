"""Max and average pooling."""

import math

import numpy as np

from minitorch.kernels.strided import resample, sliding
from minitorch.kernels.windows import FILL, Averaging, AxisTable, Window


def max_pool(input: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The first maximum wins, and the last NaN. Padding never does."""
    shape = (*input.shape[:2], *window.output)
    lowest = -np.inf if input.dtype.kind == "f" else np.iinfo(input.dtype).min
    best, winners = np.full(shape, lowest, input.dtype), np.full(shape, -1, np.int32)
    reads = sliding.taps(sliding.padded(input, window), window)
    real = sliding.taps(sliding.padded(np.ones(window.input, bool), window), window)
    for number, ((_, read), (_, inside)) in enumerate(zip(reads, real, strict=True)):
        wins = inside & ((read > best) | (read != read) | (winners < 0))
        np.copyto(best, read, where=wins)
        np.copyto(winners, number, where=wins)
    return best, np.maximum(winners, 0)


def max_pool_backward(grad: np.ndarray, taps: np.ndarray, window: Window) -> np.ndarray:
    canvas = sliding.padded_canvas(grad.shape[:2], window, 0, grad.dtype)
    for number, (_, read) in enumerate(sliding.taps(canvas, window)):
        read += np.where(taps == number, grad, 0)
    return sliding.interior(canvas, window)


def pooled_pixels(taps: np.ndarray, window: Window) -> np.ndarray:
    pixels = np.zeros(taps.shape, np.int64)
    outputs = np.indices(window.output, sparse=True)
    for axis, tap in enumerate(np.unravel_index(taps, window.kernel)):
        pixels = pixels * window.input[axis] + window.positions(axis)[outputs[axis], tap]
    return pixels


def _sum_tables(averaging: Averaging) -> tuple[list[AxisTable], np.ndarray]:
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
    return tables, np.asarray(averaging.divisor or math.prod(np.ix_(*counts)))


def avg_pool(input: np.ndarray, averaging: Averaging) -> np.ndarray:
    tables, divisors = _sum_tables(averaging)
    return (resample.resample(input, tables, 0) / divisors).astype(input.dtype)


def avg_pool_backward(grad: np.ndarray, averaging: Averaging) -> np.ndarray:
    tables, divisors = _sum_tables(averaging)
    return resample.resample_backward((grad / divisors).astype(grad.dtype), tables)
