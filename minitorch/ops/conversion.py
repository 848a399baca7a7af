"""Changing a tensor's dtype, device, layout or order in memory."""

from typing import Any

from minitorch.core import devices, dtypes, layouts
from minitorch.core.layouts import contiguous_format, preserve_format, strided
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.binding import attribute, method
from minitorch.ops.generated import functions as table

__all__ = ["is_floating_point", "numel"]

Format = layouts.memory_format | None


def parse_to(op: str, args: tuple[Any, ...], device: Any, dtype: Any) -> dtypes.dtype | None:
    """The dtype that the arguments of `to` ask for. Any device but the CPU raises."""
    for argument in args:
        if isinstance(argument, Tensor):
            dtype = argument.dtype
        elif isinstance(argument, dtypes.dtype | type):
            dtype = argument
        elif isinstance(argument, str | int | devices.device) and not isinstance(argument, bool):
            device = argument
        elif argument is not None and not isinstance(argument, bool):
            raise arguments.wrong_type(op, "dtype or device", argument, "a dtype, device or Tensor")
    devices.require_cpu(op, device)
    return None if dtype is None else arguments.scalar_type(op, "dtype", dtype)


@method
def to(
    self: Tensor,
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Format = None,
) -> Tensor:
    """The tensor in another dtype, device or memory format; itself if nothing would change."""
    dtype = parse_to("to", args, device, dtype) or self.dtype
    in_order = memory_format in (None, preserve_format) or self.layout is not strided
    if not in_order and memory_format is not None:
        in_order = self._channels_last() == memory_format.order
    if dtype is self.dtype and in_order and not copy:
        return self
    return table._to_copy(self, dtype, memory_format)


@method
def contiguous(self: Tensor, memory_format: layouts.memory_format = contiguous_format) -> Tensor:
    """The tensor itself if its memory is dense in that order, else a copy whose memory is."""
    if self.layout is not strided or self.is_contiguous(memory_format):
        return self
    return self.clone(memory_format=memory_format)


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """The tensor in the dtype of `other`."""
    return to(self, other.dtype)


@method
def tensor_float(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float32."""
    return to(self, dtypes.float32, memory_format=memory_format)


@method
def tensor_double(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float64."""
    return to(self, dtypes.float64, memory_format=memory_format)


@method
def tensor_half(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float16."""
    return to(self, dtypes.float16, memory_format=memory_format)


@method
def tensor_bfloat16(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as bfloat16."""
    return to(self, dtypes.bfloat16, memory_format=memory_format)


@method
def tensor_long(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int64."""
    return to(self, dtypes.int64, memory_format=memory_format)


@method
def tensor_int(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int32."""
    return to(self, dtypes.int32, memory_format=memory_format)


@method
def tensor_short(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int16."""
    return to(self, dtypes.int16, memory_format=memory_format)


@method
def tensor_char(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int8."""
    return to(self, dtypes.int8, memory_format=memory_format)


@method
def tensor_byte(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as uint8."""
    return to(self, dtypes.uint8, memory_format=memory_format)


@method
def tensor_bool(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as bool."""
    return to(self, dtypes.bool_, memory_format=memory_format)


@method
def cpu(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor on the CPU."""
    return to(self, memory_format=memory_format)


@method
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    """The tensor on a GPU. This raises, for there is no CUDA backend."""
    return to(self, "cuda")


@attribute()
def is_cpu(self: Tensor) -> bool:
    """Whether the tensor is on the CPU."""
    return self.device.type == "cpu"


@attribute()
def is_cuda(self: Tensor) -> bool:
    """Whether the tensor is on a GPU."""
    return self.device.type == "cuda"


@method
def to_dense(self: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """A strided copy of an opaque or sparse tensor. A strided tensor is returned as it is."""
    return to(self if self.layout is strided else table._to_dense(self), dtype)


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a float."""
    return input.is_floating_point()


def numel(input: Tensor) -> int:
    """The number of elements."""
    return input.numel()
