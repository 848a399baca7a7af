"""Padding and interpolation on blocked data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.dtypes import Number
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.windows import AxisTable
from minitorch.kernels.blocked import operands


def _native_tables(tables: Sequence[AxisTable]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    return [
        (np.ascontiguousarray(indices), None if weights is None else weights.astype("f", order="C"))
        for _, indices, weights in tables
    ]


def resample(input: Tensor, tables: Sequence[AxisTable], fill: Number) -> Any:
    only_copies = all(table.weights is None for table in tables)
    if len(tables) != input.ndim - 2 or (only_copies and not input._blocked()):
        return NotImplemented
    shape = (*input._shape[:2], *(len(table.indices) for table in tables))
    result, values = operands.new_blocked(shape, input._channels_last())
    _native.resample.forward(
        operands.blocked(input), values, _native_tables(tables), shape[1], fill
    )
    return result


def resample_backward(grad: Tensor, tables: Sequence[AxisTable], requests: Requests) -> Any:
    if len(tables) != grad.ndim - 2:
        return NotImplemented
    shape = (*grad._shape[:2], *(table.input for table in tables))
    result, output = operands.blocked_output(requests[0], shape)
    _native.resample.backward(operands.blocked(grad), output, _native_tables(tables))
    return result
