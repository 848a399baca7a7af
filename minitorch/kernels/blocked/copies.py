"""Copies that keep blocked data blocked."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, layouts, specs, steps
from minitorch.core.buffers import Blocked
from minitorch.core.dtypes import Number
from minitorch.core.layouts import BLOCK
from minitorch.core.tensor import Tensor, from_blocked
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


@any_dtype
def cat(tensors: Sequence[Tensor], dim: int) -> Any:
    dtype = tensors[0].dtype
    in_blocks = dim != 1 or not any(tensor._shape[1] % BLOCK for tensor in tensors[:-1])
    if not any(tensor._blocked() for tensor in tensors) or not _can_move(dtype, in_blocks):
        return NotImplemented
    shape, order = copying.joined(tensors, dim)
    result, first = Blocked(shape, dtype.numpy, order), 0
    for lanes in map(operands.lanes_of, tensors):
        count = lanes.values._shape[dim] if in_blocks else lanes.shape[1]
        if in_blocks:
            steps.copy(_narrowed(result.values, dim, first, count), lanes.values)
        else:
            _native.resample.copy_channels(lanes.array, 0, (result.array, False), first, count)
        first += count
    return from_blocked(result)


@any_dtype
def channels(self: Tensor, first: int, count: int) -> Any:
    in_blocks = first % BLOCK == 0 and (count % BLOCK == 0 or first + count == self._shape[1])
    if not (lanes := self._blocked()) or not _can_move(self.dtype, in_blocks):
        return NotImplemented
    result = Blocked((lanes.shape[0], count, *lanes.shape[2:]), lanes.dtype, lanes.order)
    if in_blocks:
        blocks = result.values._shape[1]
        steps.copy(result.values, _narrowed(lanes.values, 1, first // BLOCK, blocks))
    else:
        _native.resample.copy_channels(lanes.array, first, (result.array, False), 0, count)
    return from_blocked(result)


def _can_move(dtype: dtypes.dtype, in_blocks: bool) -> bool:
    """Only float32 has a kernel that shifts lanes."""
    return in_blocks or dtype is dtypes.float32


def _narrowed(values: Tensor, dim: int, start: int, length: int) -> Tensor:
    spec = values._spec
    shape = (*spec.shape[:dim], length, *spec.shape[dim + 1 :])
    return values._window(specs.viewed(spec, shape, spec.strides), start * spec.strides[dim])
