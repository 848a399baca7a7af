"""New tensors, and copies of old ones."""

from collections.abc import Sequence

import numpy as np

from minitorch.core import buffers, devices, dtypes, layouts, shapes
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels import copying
from minitorch.kernels.marks import on_tensors


@on_tensors
def empty(
    shape: Shape, dtype: dtypes.dtype, strides: Shape | None, device: devices.device
) -> Tensor:
    if strides is None:
        return from_array(buffers.empty(shape, dtype.numpy))
    storage = from_array(buffers.empty((shapes.span(shape, strides),), dtype.numpy))
    return storage._view(shape, strides, 0)


@on_tensors
def empty_like(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    return from_array(
        buffers.empty(self._shape, dtype.numpy, copying.order_for(self, memory_format))
    )


def arange(
    start: Number, step: Number, count: int, dtype: dtypes.dtype, device: devices.device
) -> np.ndarray:
    result = buffers.empty((count,), dtype.numpy)
    result[...] = start + step * np.arange(count)
    return result


@on_tensors
def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Tensor:
    return to_copy(self, self.dtype, memory_format)


@on_tensors
def to_copy(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    return copying.converted(self, dtype, copying.order_for(self, memory_format))


@on_tensors
def to_dense(self: Tensor) -> Tensor:
    blocked = self._blocked()
    return from_array(buffers.to_plain(blocked) if blocked else copying.copied(self._plain_array()))


@on_tensors
def to_opaque(self: Tensor, format: str) -> Tensor:
    if format == self.format:
        result = copying.converted(self, self.dtype, None)
    elif format == layouts.PLAIN:
        result = from_array(np.ascontiguousarray(self._plain_values()))
    else:
        result = from_blocked(buffers.to_blocked(self._plain_array()))
    return result._set_layout(layouts.opaque)


@on_tensors
def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> None:
    copying.assign(self, src)


@on_tensors
def fill_(self: Tensor, value: Tensor | Number) -> None:
    copying.fill(self._plain_array(), value)


@on_tensors
def zero_(self: Tensor) -> None:
    copying.fill(self._plain_array(), 0)


@on_tensors
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    shape, order = copying.joined(tensors, dim)
    result = buffers.empty(shape, tensors[0].dtype.numpy, order)
    return from_array(
        np.concatenate([tensor._plain_values() for tensor in tensors], dim, out=result)
    )


def reshape(self: np.ndarray, shape: Shape) -> np.ndarray:
    return self.reshape(shape)


def flip(self: np.ndarray, dims: Shape) -> np.ndarray:
    return np.flip(self, dims) if self.ndim else self
