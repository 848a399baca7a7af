"""Which ops share an opaque tensor's memory, which copy it, and which refuse."""

from typing import Any, NoReturn

from minitorch.core import buffers, keys, layouts, shapes
from minitorch.core.layouts import opaque
from minitorch.core.nested import map_tensors
from minitorch.core.requests import WRITE_ONE
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels import copying
from minitorch.kernels.blocked.convolution import DTYPES
from minitorch.kernels.opaque.loans import lend
from minitorch.kernels.protocol import Op
from minitorch.kernels.strided import copies


def to_dense(self: Tensor) -> Tensor:
    return copies.to_dense(self)


def to_opaque(self: Tensor, format: str) -> Tensor:
    return copies.to_opaque(self, format)


def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Tensor:
    return copying.converted(self, self.dtype, None)._set_layout(opaque)


def reshape(self: Tensor, shape: Shape) -> Tensor:
    """Itself for the same shape; shared memory if plain; a plain copy if blocked."""
    shape = shapes.infer_size("reshape", shape, self.numel())
    if shape == self._shape:
        return self
    plain = to_dense(self) if self._blocked() else self
    return plain._view(shape, shapes.dense_strides(shape), plain._first_element)._set_layout(opaque)


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """Always a copy, in plain format."""
    array = self._plain_values().swapaxes(dim0, dim1) if self._shape else self._plain_array()
    return from_array(copying.copied(array))._set_layout(opaque)


def convolution(input: Tensor, *args: Any, op: Op) -> Any:
    """Blocked, also for the dtypes that only the reference kernel serves."""
    if input.dtype in DTYPES or input._key & keys.HALF:
        return NotImplemented
    result = op.compute(*map_tensors(lend, (input, *args)), WRITE_ONE)
    return from_blocked(buffers.to_blocked(result._plain_array()))._set_layout(opaque)


def refuse_view(self: Tensor, size: Any) -> NoReturn:
    raise RuntimeError("view: an opaque tensor has no views. Call reshape instead.")
