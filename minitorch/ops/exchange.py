"""Tensors from and to Python's numbers and lists, NumPy and DLPack."""

import contextlib
import functools
from collections import UserString
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import devices, dlpack, dtypes, gate, gpu, keys
from minitorch.core.gpu_storage import from_gpu_array
from minitorch.core.layouts import contiguous_format, strided
from minitorch.core.modes import mode
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor, from_array
from minitorch.core.wrappers import has_tangent
from minitorch.kernels import copying
from minitorch.ops import arguments
from minitorch.ops.creation import Options, inherit, like
from minitorch.ops.declaration import attribute, declare
from minitorch.ops.generated import functions as table
from minitorch.ops.storages import BaseStorage, TypedStorage, tensor_on

__all__ = [
    "as_tensor", "asarray", "from_dlpack", "from_numpy", "frombuffer", "is_complex", "is_tensor",
    "tensor", "to_dlpack",
]  # fmt: skip

_PYTHON_DTYPES = (dtypes.bool_, dtypes.int64, dtypes.float64)
_FLOATS = (dtypes.float32, dtypes.float64, dtypes.bfloat16, dtypes.float16)


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


@declare("function", pure=False, overridable=False)
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected np.ndarray (got {type(ndarray).__name__})")
    if not ndarray.dtype.isnative:
        raise ValueError(
            "from_numpy: the array's byte order is not native. Convert it with astype()."
        )
    dtypes.FROM_NUMPY[ndarray.dtype]  # which raises for one that we lack
    flags, strides = ndarray.flags, ndarray.strides
    is_uneven = not flags.forc and any(s < 0 or s % ndarray.itemsize for s in strides)
    if not flags.aligned or is_uneven:
        raise ValueError(
            f"from_numpy: a tensor cannot share strides {ndarray.strides}, for at least one is "
            "negative or is not aligned to whole elements. Pass array.copy()."
        )
    return from_array(ndarray)


@declare("function", pure=False, overridable=False)
def frombuffer(
    buffer: Any,
    *,
    dtype: dtypes.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """A vector that shares the memory of a bytes-like object, from `offset` bytes in."""
    array = np.frombuffer(buffer, dtype.numpy, count, offset)
    return from_numpy(array).requires_grad_(requires_grad)


@declare("function, method")
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return input.dtype.is_complex


@declare("method")
def get_device(self: Tensor) -> int:
    """The number of the GPU that holds the tensor, which is -1 for the CPU."""
    return -1 if self.device.index is None else self.device.index


@attribute()
def itemsize(self: Tensor) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@attribute()
def nbytes(self: Tensor) -> int:
    """The bytes in all the elements."""
    return self.numel() * self.dtype.itemsize


@declare("function", pure=False)
def tensor(data: Any, **options: Any) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested lists, an array or a tensor."""
    if isinstance(data, Tensor):
        new = like("tensor", data, options | {"device": _or_default(options.get("device"))})
        return new.finish(table._to_copy(data.detach(), new.dtype, None))
    if type(data) is np.ndarray and data.flags.carray and data.dtype in dtypes.FROM_NUMPY:
        return _converted(from_array(data), False, **options)
    wanted, values = options.get("dtype"), _native.numbers.read(data, _PYTHON_DTYPES)
    if values is not None and (wanted in (None, values.dtype) or wanted in _FLOATS):
        return _converted(values, True, **options)
    # What is left needs a closer look: other items, and integers that may not fit.
    array = _numbers(data, wanted)
    inferred = None if wanted else _infer_dtype(data, array)
    new = Options("tensor", inferred, **options)
    if isinstance(data, np.ndarray):
        return new.finish(from_array(copying.cast(array, new.dtype.numpy)))
    if array.dtype.kind == "c" and not new.dtype.is_complex and new.dtype is not dtypes.bool_:
        raise TypeError(f"tensor: {new.dtype} cannot hold complex numbers. Take their real parts.")
    if new.dtype.category == dtypes.INTEGER and array.size:
        for extreme in (array.min(), array.max()):
            arguments.check_fits("tensor", extreme.item(), new.dtype)
    return new.finish(from_array(copying.copied(array, new.dtype.numpy)))


def _or_default(device: devices.Device) -> devices.Device:
    """None if no default is set either, so that a tensor stays where it is."""
    return mode.device if device is None else device


@gate.replayed
def _converted(values: Tensor, are_pythons: bool, **options: Any) -> Tensor:
    takes_default = are_pythons and values.is_floating_point()
    new = Options("tensor", None if takes_default else values.dtype, **options)
    if new.dtype is values.dtype and new.device is not devices.cpu:  # moving them is the copy
        return new.finish(values)
    return new.finish(table._to_copy(values, new.dtype, contiguous_format))


def as_array(data: Any) -> np.ndarray:
    """Nested sequences as an array. The first item gives the rank, and a tensor is one number."""
    first, rank = data, 0
    while _is_nested(first) and len(first):
        first, rank = first[0], rank + 1
    if not isinstance(first, Tensor):
        with contextlib.suppress(ValueError, RuntimeError, TypeError):  # a later item may be one
            return np.asarray(data)
        rank += np.ndim(first)
    items = _without_tensors(data, rank)
    try:
        return np.asarray(items)
    except ValueError as error:
        raise ValueError(f"tensor: the nested sequences differ in length: {error}") from None


def _is_nested(data: Any) -> bool:
    return isinstance(data, list | Sequence) and not isinstance(data, str | UserString)


def _without_tensors(data: Any, rank: int) -> Any:
    if not isinstance(data, Tensor):
        return [_without_tensors(item, rank - 1) for item in data] if _is_nested(data) else data
    if rank > 0:
        return _values(data)
    if data.numel() != 1:
        raise ValueError(
            "tensor: only one element tensors can be converted to Python scalars, but a list "
            f"holds one of shape {list(data._shape)}. To join tensors, use stack."
        )
    return item(data) if data.dtype.is_inexact else _values(data).reshape(())


def _numbers(data: Any, dtype: Any) -> np.ndarray:
    array = as_array(data)
    if array.dtype == object and array is not data:  # as with integers beyond 64 bits
        kinds = set(map(type, array.flat))
        as_floats = getattr(dtype, "is_inexact", kinds & {float, complex})
        if as_floats and kinds <= arguments.NUMBERS:
            return array.astype(np.complex128 if complex in kinds else np.float64)
    if dtype is dtypes.uint64 and array.dtype.kind == "f" and not _float_dtypes(data):
        return np.array(data, np.uint64)  # NumPy rounds 2 ** 63 beside smaller integers
    if array.dtype.kind not in "biuf" and not dtypes.is_supported(array.dtype):
        if isinstance(data, str | np.ndarray) or array.dtype.kind == "c":
            raise TypeError(f"tensor: cannot hold {type(data).__name__} data of type {array.dtype}")
        kind = ValueError if array.dtype.kind in "US" else RuntimeError
        raise kind(
            f"tensor: could not infer a dtype; expected numbers within 64 bits: {data!r:.80}"
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _infer_dtype(data: Any, array: np.ndarray) -> dtypes.dtype:
    """As NumPy infers it, except that the floats among the items alone decide on a float dtype."""
    is_too_large = array.dtype == np.uint64 and array.max(initial=0) >= 2**63
    if isinstance(data, np.ndarray | np.generic) or (
        array.dtype.kind in "biu" and not is_too_large
    ):
        return dtypes.FROM_NUMPY[array.dtype]
    floats = _float_dtypes(data)
    if not floats and array.size:  # NumPy's way to hold 2 ** 63 beside smaller integers
        raise ValueError(f"tensor: an integer does not fit into int64: {data!r:.80}")
    return functools.reduce(dtypes.promote_types, floats or [dtypes.get_default_dtype()])


def _float_dtypes(data: Any) -> set[dtypes.dtype]:
    """Those of the items, where a Python float has the default dtype."""
    if _is_nested(data):
        if (kinds := set(map(type, data))) <= arguments.NUMBERS:
            return {dtypes.of_number(kind()) for kind in kinds & {float, complex}}
        return set().union(*map(_float_dtypes, data))
    if isinstance(data, Tensor):
        dtype = data.dtype
    elif isinstance(getattr(data, "dtype", None), np.dtype) and dtypes.is_supported(data.dtype):
        dtype = dtypes.FROM_NUMPY[data.dtype]
    else:
        return set() if isinstance(data, int) else {dtypes.of_number(data)}
    return {dtype} if dtype.is_inexact else set()


@declare("function")
def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: Any = None) -> Tensor:
    """Like `tensor`, but shares the memory of a tensor or an array where it can."""
    if isinstance(data, np.ndarray) and (dtype is None or dtypes.is_supported(data.dtype)):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data.to(device=_or_default(device), dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def _shared_with(obj: Any, dtype: dtypes.dtype | None) -> Tensor | None:
    """A tensor on the memory of `obj`, if it has any. Only bare bytes are read as `dtype`."""
    if isinstance(obj, Tensor):
        return obj
    if isinstance(obj, np.ndarray | np.generic):
        return from_numpy(np.asarray(obj))
    if isinstance(obj, BaseStorage):
        return tensor_on(obj, obj.dtype if isinstance(obj, TypedStorage) else dtype or obj.dtype)
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        return from_dlpack(obj)
    try:
        buffer = memoryview(obj)
    except TypeError:
        return None
    return frombuffer(buffer, dtype=dtype or dtypes.get_default_dtype())


@declare("function", pure=False)
def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: devices.Device = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """A tensor from a tensor, an array, a storage, a buffer, a DLPack capsule or Python's numbers.

    It shares their memory where it can. With `copy` it never does, and with `copy=False` it must.
    """
    shared = _shared_with(obj, dtype)
    if shared is None:
        result = tensor(obj, dtype=dtype, device=device)
    else:
        result = shared.to(mode.device if device is None else device, dtype, copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(
            f"asarray: {type(obj).__name__} cannot become a tensor of {result.dtype} on "
            f"{result.device} without a copy"
        )
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()


@declare("method", pure=False)
def new_tensor(self: Tensor, data: Any, **options: Any) -> Tensor:
    """`tensor`, with this tensor's dtype and device."""
    return tensor(data, **inherit(self, options))


def construct(dtype: dtypes.dtype, *args: Any, device: Any = None) -> Tensor:
    """`Tensor(2, 3)` means a shape, and `Tensor([2, 3])` data."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        return args[0].to(device, dtype).expand_as(args[0])
    if len(args) == 1 and isinstance(args[0], BaseStorage):
        return table._empty((0,), dtype, None, args[0].device).set_(args[0])
    device = devices.cpu if device is None else device  # as in PyTorch, whatever the default is
    is_data = len(args) == 1 and (_is_nested(args[0]) or isinstance(args[0], np.ndarray))
    if is_data and not isinstance(args[0], Size):
        return as_tensor(args[0], dtype, device)
    return Options("Tensor", dtype, device=device).empty(*args or (0,))


@declare("method")
def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
    """Like `Tensor(...)`, with this tensor's dtype and device."""
    return construct(self.dtype, *args, device=self.device if device is None else device)


def _values(self: Tensor) -> np.ndarray:
    values = (self if self.layout is strided else self.detach().to_dense())._plain_array()
    return gpu.download(values) if self._key & keys.CUDA else values


@declare("method", pure=False)
def numpy(self: Tensor, *, force: bool = False) -> np.ndarray:
    """An array that shares the tensor's memory."""
    if self.layout is not strided:
        raise TypeError(
            f"can't convert a tensor of layout {self.layout} to NumPy. Call to_dense() first."
        )
    if self._key & keys.DEVICES:
        if force:
            return _values(self)
        raise TypeError(
            f"can't convert {self.device} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    if self.requires_grad and mode.grad_enabled and not force:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    if has_tangent(self) and not force:
        raise RuntimeError("numpy() would lose this tensor's tangent. Use tensor.detach().numpy().")
    return self._plain_array()


@declare("method", pure=False)
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    """`numpy`, for `np.asarray`."""
    return np.array(numpy(self), dtype, copy=copy)


@declare("method", pure=False, overridable=False)
def __array_wrap__(self: Tensor, array: np.ndarray, *context: Any) -> Tensor:
    """The result of a NumPy function, as a tensor."""
    return from_numpy(array)


@declare("method", pure=False)
def __dlpack__(self: Tensor, **options: Any) -> Any:
    """A DLPack capsule that shares the tensor's memory."""
    if self.requires_grad or self.layout is not strided:
        raise BufferError(
            "DLPack takes strided tensors that need no gradient. Use detach() or to_dense() first."
        )
    return dlpack.exported(self._plain_array(), **options)


@declare("method", pure=False, overridable=False)
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    """The kind and the number of the device, as DLPack counts them."""
    return self._plain_array().__dlpack_device__()


@declare("function", pure=False, overridable=False)
def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule that shares the tensor's memory. It can be consumed once."""
    return __dlpack__(arguments.tensor("to_dlpack", "tensor", tensor).detach())


@declare("function", pure=False, overridable=False)
def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of a DLPack capsule, or of any object with `__dlpack__`."""
    array = dlpack.imported(ext_tensor)
    if min(array.strides, default=0) < 0:
        raise ValueError(
            f"from_dlpack: a tensor cannot share strides {array.strides}. Pass a copy."
        )
    shared = from_gpu_array(array) if gpu.is_array(array) else from_numpy(array)
    return asarray(shared, device=shared.device if device is None else device, copy=copy)


@declare("method", pure=False)
def tolist(self: Tensor) -> list[Any]:
    """The values as nested lists, or as a number for a 0-d tensor."""
    return _values(self).tolist()


@declare("method", pure=False)
def item(self: Tensor) -> float:
    """The only element, as a Python number."""
    if self._spec.numel != 1:
        raise RuntimeError(
            f"item: a Tensor with {self.numel()} elements cannot be converted to Scalar"
        )
    number = self._first_number()
    return _values(self).item() if number is None else number


@declare("method", pure=False)
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element by what a Python function gives for it. This is slow."""
    if self.requires_grad:
        raise RuntimeError("apply_ has no derivative, but the tensor requires grad. Use detach().")
    values = [callable(value) for value in tolist(self.flatten())]
    return self.copy_(new_tensor(self, values).reshape(self._shape))


def _only_element(self: Tensor) -> Any:
    if self.numel() != 1:
        raise ValueError(
            f"only one element tensors can be converted to Python scalars, not {self.shape}"
        )
    return item(self)


def _only_real(self: Tensor) -> Any:
    if (value := _only_element(self)).imag:
        raise RuntimeError(f"value {value} cannot be converted to a real number. Take its .real.")
    return value.real


@declare("method", pure=False)
def __bool__(self: Tensor) -> bool:
    """Whether the only element is not zero."""
    if self.numel() != 1:
        amount = "more than one value" if self.numel() else "no values"
        raise RuntimeError(
            f"Boolean value of Tensor with {amount} is ambiguous. Use any() or all()."
        )
    return bool(item(self))


@declare("method", pure=False)
def __int__(self: Tensor) -> int:
    """The only element, as an int."""
    return int(_only_real(self))


@declare("method", pure=False)
def __float__(self: Tensor) -> float:
    """The only element, as a float."""
    return float(_only_real(self))


@declare("method", pure=False)
def __complex__(self: Tensor) -> complex:
    """The only element, as a complex number."""
    return complex(_only_element(self))


@declare("method", pure=False)
def __index__(self: Tensor) -> int:
    """The only element of an integer tensor, as an index."""
    if self.dtype.is_inexact or self.numel() != 1:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(item(self))


@declare("method", pure=False)
def __format__(self: Tensor, specification: str) -> str:
    """A 0-d tensor formats as its number, and any other as its text."""
    if self._shape or self.is_meta:
        return object.__format__(self, specification)
    return format(item(self), specification)
