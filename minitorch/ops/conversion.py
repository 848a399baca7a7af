"""Changing a tensor's dtype, device, layout or order in memory."""

from typing import Any

from minitorch.core import devices, dtypes, gpu, keys, layouts
from minitorch.core.gpu_storage import Pinned, new_pinned
from minitorch.core.layouts import contiguous_format, preserve_format, strided
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import attribute, declare
from minitorch.ops.derivatives.sparse import with_masked_grad
from minitorch.ops.generated import functions as table

__all__ = ["is_floating_point", "numel"]

Format = layouts.memory_format | None


def parse_to(
    op: str, args: tuple[Any, ...], device: Any, dtype: Any
) -> tuple[devices.device | None, dtypes.dtype | None]:
    """The device and the dtype that the arguments of `to` ask for."""
    for argument in args:
        if isinstance(argument, Tensor):
            device, dtype = argument.device, argument.dtype
        elif isinstance(argument, dtypes.dtype | type):
            dtype = argument
        elif isinstance(argument, str | int | devices.device) and not isinstance(argument, bool):
            device = argument
        elif argument is not None and not isinstance(argument, bool):
            raise arguments.wrong_type(op, "dtype or device", argument, "a dtype, device or Tensor")
    device = None if device is None else devices.resolve(op, device)
    return device, None if dtype is None else arguments.scalar_type(op, "dtype", dtype)


@declare("method")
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
    device, dtype = parse_to("to", args, device, dtype)
    dtype = dtype or self.dtype
    if len(args) > 1:  # the flags may follow, in this order
        flags = [flag for flag in args if isinstance(flag, bool)]
        non_blocking, copy = flags + [non_blocking, copy][len(flags) :]
    if device is not None and device is not self.device:
        self, copy = table._to_device(self, device, non_blocking), False
    in_order = memory_format in (None, preserve_format) or self.layout is not strided
    if not in_order and memory_format is not None:
        in_order = self._channels_last() == memory_format.order
    if dtype is self.dtype and in_order and not copy:
        return self
    return table._to_copy(self, dtype, memory_format)


@declare("method")
def contiguous(self: Tensor, memory_format: layouts.memory_format = contiguous_format) -> Tensor:
    """The tensor itself if its memory is dense in that order, else a copy whose memory is."""
    if self.layout is not strided or self.is_contiguous(memory_format):
        return self
    return self.clone(memory_format=memory_format)


@declare("method")
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """The tensor in the dtype of `other`, and on its device."""
    return to(self, other)


@declare("method")
def tensor_float(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float32."""
    return to(self, dtypes.float32, memory_format=memory_format)


@declare("method")
def tensor_double(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float64."""
    return to(self, dtypes.float64, memory_format=memory_format)


@declare("method")
def tensor_half(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as float16."""
    return to(self, dtypes.float16, memory_format=memory_format)


@declare("method")
def tensor_bfloat16(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as bfloat16."""
    return to(self, dtypes.bfloat16, memory_format=memory_format)


@declare("method")
def cfloat(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as complex64."""
    return to(self, dtypes.complex64, memory_format=memory_format)


@declare("method")
def cdouble(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as complex128."""
    return to(self, dtypes.complex128, memory_format=memory_format)


@declare("method")
def tensor_long(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int64."""
    return to(self, dtypes.int64, memory_format=memory_format)


@declare("method")
def tensor_int(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int32."""
    return to(self, dtypes.int32, memory_format=memory_format)


@declare("method")
def tensor_short(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int16."""
    return to(self, dtypes.int16, memory_format=memory_format)


@declare("method")
def tensor_char(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as int8."""
    return to(self, dtypes.int8, memory_format=memory_format)


@declare("method")
def tensor_byte(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as uint8."""
    return to(self, dtypes.uint8, memory_format=memory_format)


@declare("method")
def tensor_bool(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor as bool."""
    return to(self, dtypes.bool_, memory_format=memory_format)


@declare("method")
def cpu(self: Tensor, memory_format: Format = None) -> Tensor:
    """The tensor on the CPU."""
    return to(self, devices.cpu, memory_format=memory_format)


@declare("method")
def cuda(
    self: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Format = None
) -> Tensor:
    """The tensor on the GPU. From pinned memory, a `non_blocking` copy returns before it ends."""
    device = devices.resolve_gpu("cuda", device)
    return to(self, device, non_blocking=non_blocking, memory_format=memory_format)


@declare("method")
def pin_memory(self: Tensor, device: Any = None) -> Tensor:
    """The tensor in memory that the GPU can read by itself. With no GPU, the tensor as it is."""
    if not self.is_cpu:
        raise RuntimeError(f"pin_memory: only CPU tensors can be pinned, not one on {self.device}")
    if is_pinned(self) or self.layout is not strided or gpu.missing():
        return self
    gpu.make_current()
    return new_pinned(self._shape, self.dtype.numpy, self._order()).copy_(self)


@declare("method", pure=False)
def is_pinned(self: Tensor, device: Any = None) -> bool:
    """Whether the tensor lies in memory that `pin_memory` gave."""
    return isinstance(self._storage.keeper, Pinned)


@attribute()
def is_cpu(self: Tensor) -> bool:
    """Whether the tensor is on the CPU."""
    return self.device.type == "cpu"


@attribute()
def is_cuda(self: Tensor) -> bool:
    """Whether the tensor is on a GPU."""
    return bool(self._key & keys.CUDA)


@attribute()
def is_xpu(self: Tensor) -> bool:
    """Whether the tensor is on an Intel GPU."""
    return self.device.type == "xpu"


@attribute()
def is_mps(self: Tensor) -> bool:
    """Whether the tensor is on an Apple GPU."""
    return self.device.type == "mps"


@attribute()
def is_meta(self: Tensor) -> bool:
    """Whether the tensor is a shape without values."""
    return self.device.type == "meta"


@declare("method")
def to_dense(
    self: Tensor, dtype: dtypes.dtype | None = None, *, masked_grad: bool = True
) -> Tensor:
    """A strided copy of an opaque or sparse tensor. A strided tensor is returned as it is.

    With `masked_grad`, a sparse tensor gets a gradient only where it has entries.
    """
    if self.layout.is_sparse and masked_grad and mode.grad_enabled and self.requires_grad:
        self = with_masked_grad(self)
    return to(self if self.layout is strided else table._to_dense(self), dtype)


@declare("function")
def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a float."""
    return arguments.tensor("is_floating_point", "input", input).is_floating_point()


@declare("function")
def numel(input: Tensor) -> int:
    """The number of elements."""
    return arguments.tensor("numel", "input", input).numel()
