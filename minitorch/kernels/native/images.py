"""Resampling and pooling of plain images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes, specs
from minitorch.core.layouts import FEW_CHANNELS, wastes_blocks
from minitorch.core.shapes import Shape
from minitorch.core.windows import FILL, Averaging, AxisTable, Window, cached
from minitorch.kernels.drafts import Argument, Draft, Place

Links = Any  # a sparse matrix that maps one axis: see native/kernels/planes.h

# Pooling so few elements takes less time than the way to a Blocked kernel.
_SMALL = 4096


@cached
def _table_links(table: AxisTable, is_adjoint: bool) -> Links:
    is_read = table.indices != FILL
    sources, targets = table.indices[is_read], is_read.nonzero()[0]
    weights = None if table.weights is None else table.weights[is_read]
    inputs, outputs = table.input, len(table.indices)
    if is_adjoint:
        order = sources.argsort(kind="stable")
        sources, targets, inputs, outputs = targets[order], sources[order], outputs, inputs
        weights = None if weights is None else weights[order]
    cuts = targets.searchsorted(np.arange(outputs + 1))
    return _native.steps.Links(inputs, cuts[:-1], cuts[1:], sources, weights, None)


@cached
def _averaging_links(averaging: Averaging, axis: int, is_adjoint: bool) -> Links:
    size, count, window = averaging.input[axis], averaging.output[axis], averaging.window
    if window is None:
        begins = np.arange(count) * size // max(count, 1)
        ends = -(-np.arange(1, count + 1) * size // max(count, 1))
        divisors = ends - begins
    else:
        starts = np.arange(count) * window.stride[axis] - window.padding[axis]
        stops = np.minimum(starts + window.kernel[axis], size + window.padding[axis])
        begins, ends = np.maximum(starts, 0), np.minimum(stops, size)
        divisors = stops - starts if averaging.count_include_pad else ends - begins
    if averaging.divisor:
        divisors = np.full(count, 1 if axis else averaging.divisor)
    if not is_adjoint:
        return _native.steps.Links(size, begins, ends, None, None, divisors)
    first, last = (edges.searchsorted(np.arange(size), "right") for edges in (ends, begins))
    return _native.steps.Links(count, first, last, None, 1 / divisors, None)


def _map_axes(plan: Draft, source: Place, links: Sequence[Links]) -> None:
    """One pass for each of the last axes, in the result's order of dimensions."""
    result = plan.result()
    order = specs.channels_last(result.spec) or tuple(range(result.ndim))
    source, result = plan.contiguous(source.permuted(order)), result.permuted(order)
    passes = {order.index(dim): each for dim, each in enumerate(links, result.ndim - len(links))}
    # Axes shrink before others grow, and the innermost, which costs most, gets the least data.
    dims = sorted(passes, key=lambda d: (1, -d) if result.shape[d] > source.shape[d] else (0, d))
    plan.add(_native.steps.map_axes(result, source, [(dim, passes[dim]) for dim in dims]))


def _stays_plain(operand: Place, images: Shape, if_plain: bool = True) -> bool:
    """Whether these kernels serve it, rather than the Blocked ones or NumPy."""
    if operand.dtype is not dtypes.float32:
        return operand.dtype is dtypes.float64
    return wastes_blocks(images) if operand.is_blocked else if_plain


def _pools_plainly(input: Place) -> bool:
    is_slight = input.shape[1] <= FEW_CHANNELS or math.prod(input.shape) <= _SMALL
    return _stays_plain(input, input.shape, is_slight)


def _result_shape(plan: Draft) -> Shape:
    assert plan.promised[0]
    return plan.promised[0].shape


def resample(plan: Draft, input: Place, tables: Sequence[AxisTable], fill: Argument) -> Any:
    if fill.example or not _stays_plain(input, _result_shape(plan)):
        return NotImplemented
    return _map_axes(plan, input, [_table_links(table, False) for table in tables])


def resample_backward(plan: Draft, grad: Place, tables: Sequence[AxisTable]) -> Any:
    if not _stays_plain(grad, _result_shape(plan)):
        return NotImplemented
    return _map_axes(plan, grad, [_table_links(table, True) for table in tables])


def avg_pool(plan: Draft, input: Place, averaging: Averaging) -> Any:
    if not _pools_plainly(input):
        return NotImplemented
    axes = range(len(averaging.input))
    return _map_axes(plan, input, [_averaging_links(averaging, axis, False) for axis in axes])


def avg_pool_backward(plan: Draft, grad: Place, averaging: Averaging) -> Any:
    if not _stays_plain(grad, _result_shape(plan), grad.shape[1] <= FEW_CHANNELS):
        return NotImplemented
    axes = range(len(averaging.input))
    return _map_axes(plan, grad, [_averaging_links(averaging, axis, True) for axis in axes])


def max_pool(plan: Draft, input: Place, window: Window) -> Any:
    if not _pools_plainly(input):
        return NotImplemented
    result = plan.result()
    taps = plan.result(1, specs.like(result.spec, None, dtypes.int32))
    pooled = result if result.spec.is_contiguous else plan.temporary(result.shape, result.dtype)
    plan.add(_native.steps.max_pool(plan.contiguous(input), pooled, taps, window, False))
    return None if pooled is result else plan.copy(result, pooled)


def max_pool_backward(plan: Draft, grad: Place, taps: Place, window: Window) -> Any:
    """For the taps that `max_pool` has given."""
    if taps.is_blocked or taps.dtype is not dtypes.int32 or grad.dtype.itemsize < 4:
        return NotImplemented
    result = plan.result(0, specs.like(grad.spec, _result_shape(plan)))
    grad, taps = plan.contiguous(grad), plan.contiguous(taps)
    return plan.add(_native.steps.max_pool(result, grad, taps, window, True))
