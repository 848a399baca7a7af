"""New tensors on the GPU, copies of old ones, and the ways there and back."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from minitorch.core import devices, dtypes, gpu, keys, layouts, shapes
from minitorch.core.dtypes import Number
from minitorch.core.gpu import Array, cupy
from minitorch.core.gpu_storage import from_gpu_array, new_on_gpu
from minitorch.core.requests import WRITE_ONE
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.cuda import elementwise
from minitorch.kernels.marks import any_device, on_tensors
from minitorch.kernels.protocol import Op


def array_or_number(operand: Tensor | Number) -> Any:
    """A 0-d tensor on the CPU goes to a kernel as a number does."""
    if not isinstance(operand, Tensor):
        return operand
    return operand._plain_array() if operand._key & keys.CUDA else operand._plain_array().item()


def copied(source: Array, dtype: np.dtype, order: Order = None) -> Array:
    target = gpu.empty(source.shape, dtype, order)
    elementwise.copy(target, source)
    return target


def converted(tensor: Tensor, dtype: dtypes.dtype, order: Order) -> Tensor:
    """A strided copy on the same device."""
    if not tensor._key & keys.CUDA:
        return copying.converted(tensor, dtype, order)
    return from_gpu_array(copied(tensor._plain_array(), dtype.numpy, order))


def assign(target: Tensor, source: Tensor) -> None:
    """Write `source`, broadcast, into a `target` on the same device."""
    if not target._key & keys.CUDA:
        return copying.assign(target, source)
    elementwise.copy(target._plain_array(), source._plain_array())


def on_gpu(operand: Tensor) -> Tensor:
    """For an index or a number. Nobody can write to the copy, so nobody need wait for it."""
    if operand._key & keys.CUDA:
        return operand
    return from_gpu_array(gpu.upload(operand._plain_values().copy(), blocking=False))


def _uploaded(tensor: Tensor, non_blocking: bool) -> Tensor:
    return from_gpu_array(gpu.upload(tensor._plain_values(), tensor._order(), not non_blocking))


@any_device
@on_tensors
def to_device(self: Tensor, device: devices.device, non_blocking: bool) -> Tensor:
    if self.is_opaque:
        raise RuntimeError(f"to: an opaque tensor cannot go to {device}. Call to_dense() first.")
    if device.type == "cuda":
        return _uploaded(self, non_blocking)
    return from_array(gpu.download(self._plain_array(), self._order()))


@any_device
@on_tensors
def copy_(self: Tensor, src: Tensor, non_blocking: bool, *, op: Op) -> None:
    if self._key & keys.CUDA:
        assign(self, src if src._key & keys.CUDA else _uploaded(src, non_blocking))
    else:
        src = to_device(src, devices.cpu, False)
        op.compute(self, src, False, WRITE_ONE)


@on_tensors
def empty(
    shape: Shape, dtype: dtypes.dtype, strides: Shape | None, device: devices.device
) -> Tensor:
    if strides is None:
        return new_on_gpu(shape, dtype.numpy)
    return new_on_gpu((shapes.span(shape, strides),), dtype.numpy)._view(shape, strides, 0)


@on_tensors
def empty_like(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    return new_on_gpu(self._shape, dtype.numpy, copying.order_for(self, memory_format))


def arange(
    start: Number, step: Number, count: int, dtype: dtypes.dtype, device: devices.device
) -> Array:
    values = cupy.arange(count) if (start, step) == (0, 1) else start + step * cupy.arange(count)
    return values if values.dtype == dtype.numpy else copied(values, dtype.numpy)


@on_tensors
def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Tensor:
    return to_copy(self, self.dtype, memory_format)


@on_tensors
def to_copy(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    return converted(self, dtype, copying.order_for(self, memory_format))


@on_tensors
def to_dense(self: Tensor) -> Tensor:
    return converted(self, self.dtype, None)


@on_tensors
def to_opaque(self: Tensor, format: str) -> NoReturn:
    raise RuntimeError(
        f"to_opaque: the opaque layout is the CPU's, but the tensor is on {self.device}. "
        "Call .cpu() first."
    )


@on_tensors
def reshape(self: Tensor, shape: Shape) -> Tensor:
    shape = shapes.infer_size("reshape", shape, self.numel())
    return to_dense(self)._view(shape, shapes.dense_strides(shape), 0)


@any_device
@on_tensors
def fill_(self: Tensor, value: Tensor | Number) -> None:
    if self._key & keys.CUDA:
        elementwise.copy(self._plain_array(), array_or_number(value))
    elif isinstance(value, Tensor):
        copying.assign(self, to_device(value, devices.cpu, False))


def zero_(self: Array) -> None:
    elementwise.copy(self, 0)


@on_tensors
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    shape, order = copying.joined(tensors, dim)
    result = new_on_gpu(shape, tensors[0].dtype.numpy, order)
    start = 0
    for tensor in tensors:
        assign(result._view(tensor._shape, result.stride(), start * result.stride(dim)), tensor)
        start += tensor._shape[dim]
    return result
