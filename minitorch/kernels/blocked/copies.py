"""Copies that keep blocked data blocked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes, layouts
from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.blocked import operands
from minitorch.kernels.marks import any_dtype


@any_dtype
def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Any:
    return to_copy(self, self.dtype, memory_format)


@any_dtype
def to_copy(self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None) -> Any:
    if not self._blocked():
        return NotImplemented
    return copying.converted(self, dtype, copying.order_for(self, memory_format))


@any_dtype
def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> Any:
    return copying.assign(self, src) if self._blocked() else NotImplemented


@any_dtype
def fill_(self: Tensor, value: Tensor | Number) -> Any:
    if not (lanes := self._blocked()):
        return NotImplemented
    copying.fill(lanes.writable(), value)
    return lanes.clear_padding()


@any_dtype
def zero_(self: Tensor) -> Any:
    return fill_(self, 0)


def cat(tensors: Sequence[Tensor], dim: int) -> Any:
    if not any(tensor._blocked() for tensor in tensors):
        return NotImplemented
    shape, order = copying.joined(tensors, dim)
    result, values = operands.new_blocked(shape, order)
    if dim != 1:
        np.concatenate([operands.blocked(tensor) for tensor in tensors], dim, out=values)
        return result
    first = 0
    for tensor in tensors:
        count = tensor._shape[1]
        _native.resample.copy_channels(operands.blocked(tensor), 0, (values, False), first, count)
        first += count
    return result


def channels(self: Tensor, first: int, count: int) -> Any:
    if not (lanes := self._blocked()):
        return NotImplemented
    result, values = operands.new_blocked((lanes.shape[0], count, *lanes.shape[2:]), lanes.order)
    _native.resample.copy_channels(lanes.array, first, (values, False), 0, count)
    return result
