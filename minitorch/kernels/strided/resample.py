"""Separable linear maps of an image, one axis at a time."""

from collections.abc import Sequence

import numpy as np

from minitorch.core.dtypes import Number
from minitorch.core.gpu import module_of
from minitorch.core.windows import FILL, AxisTable
from minitorch.kernels.strided.sliding import trailing


def _weights(table: AxisTable, like: np.ndarray, axis: int) -> np.ndarray:
    assert table.weights is not None
    weights = module_of(like).asarray(table.weights.astype(like.dtype))
    return weights.reshape(*table.indices.shape, *[1] * (-axis - 1))


def resample(input: np.ndarray, tables: Sequence[AxisTable], fill: Number) -> np.ndarray:
    xp = module_of(input)
    for axis, table in enumerate(tables, -len(tables)):
        if (table.indices == FILL).any():  # -1 then reads one more position, which holds the fill
            extra = list(input.shape)
            extra[axis] = 1
            input = np.concatenate([input, xp.full(extra, fill).astype(input.dtype)], axis)
        taps = input.take(table.indices, axis)
        if table.weights is not None:
            taps = taps * _weights(table, input, axis)
        input = taps.squeeze(axis) if taps.shape[axis] == 1 else taps.sum(axis, input.dtype)
    return input


def resample_backward(grad: np.ndarray, tables: Sequence[AxisTable]) -> np.ndarray:
    xp = module_of(grad)
    for axis, table in enumerate(tables, -len(tables)):
        shape = list(grad.shape)
        shape[axis] = table.input + 1  # the last position takes the fill value's share
        shares = np.expand_dims(grad, axis)
        if table.weights is not None:
            shares = shares * _weights(table, grad, axis)
        total = xp.zeros(shape, grad.dtype)
        after = (slice(None),) * (-axis - 1)
        xp.add.at(total, trailing([table.indices, *after]), shares)
        grad = total[trailing([slice(table.input), *after])]
    return grad
