"""Padding and interpolation on blocked data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.dtypes import Number
from minitorch.core.layouts import wastes_blocks
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.windows import AxisTable
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import are_floats, as_bits, bits_of
from minitorch.kernels.marks import any_dtype


def _native_tables(tables: Sequence[AxisTable]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    return [
        (
            np.ascontiguousarray(table.indices),
            None if table.weights is None else table.weights.astype("f", order="C"),
        )
        for table in tables
    ]


@any_dtype
def resample(input: Tensor, tables: Sequence[AxisTable], fill: Number) -> Any:
    shape = (*input._shape[:2], *(len(table.indices) for table in tables))
    suits = len(tables) == input.ndim - 2 and input._blocked() and are_floats(input)
    if not suits or (wastes_blocks(shape) and not fill):
        return NotImplemented
    result, values = operands.new_blocked(shape, input._channels_last(), input.dtype.numpy)
    _native.resample.forward(
        bits_of(input), as_bits(values), _native_tables(tables), shape[1], fill
    )
    return result


@any_dtype
def resample_backward(grad: Tensor, tables: Sequence[AxisTable], requests: Requests) -> Any:
    shape = (*grad._shape[:2], *(table.input for table in tables))
    if len(tables) != grad.ndim - 2 or wastes_blocks(shape) or not are_floats(grad):
        return NotImplemented
    result, output = operands.blocked_output(requests[0], shape, None, grad.dtype.numpy)
    _native.resample.backward(bits_of(grad), as_bits(output), _native_tables(tables))
    return result
