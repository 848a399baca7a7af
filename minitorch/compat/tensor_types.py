"""`FloatTensor` and its family, which name a dtype and a device at once."""

from typing import Any

from minitorch.core import devices, dtypes
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import construct
from minitorch.ops.storages import TypedStorage, UntypedStorage, from_file

__all__ = [
    "BFloat16Storage", "BFloat16Tensor", "BoolStorage", "BoolTensor", "ByteStorage", "ByteTensor",
    "CharStorage", "CharTensor", "DoubleStorage", "DoubleTensor", "FloatStorage", "FloatTensor",
    "HalfStorage", "HalfTensor", "IntStorage", "IntTensor", "LongStorage", "LongTensor",
    "ShortStorage", "ShortTensor", "Storage", "set_default_tensor_type",
]  # fmt: skip


class TensorType(type):
    """Calling one makes a tensor, as `Tensor(...)` does, and `isinstance` tests for its dtype."""

    dtype: dtypes.dtype
    is_cuda: bool
    layout = strided

    def __call__(cls, *args: Any, device: devices.Device = None) -> Tensor:
        return construct(cls.dtype, *args, device="cuda" if cls.is_cuda else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and tensor_type(instance) == cls.full_name()

    def full_name(cls) -> str:
        return f"torch.{'cuda.' * cls.is_cuda}{cls.__name__}"


BY_NAME: dict[str, TensorType] = {}


def _define(name: str, dtype: dtypes.dtype, is_cuda: bool = False) -> Any:
    module = "minitorch.cuda" if is_cuda else "minitorch"
    members = {"dtype": dtype, "is_cuda": is_cuda, "__module__": module}
    defined = TensorType(name, (), members)
    defined.__doc__ = f"Makes a tensor of {dtype.name}, and serves `isinstance` as its type."
    BY_NAME[defined.full_name()] = defined
    return defined


FloatTensor = _define("FloatTensor", dtypes.float32)
DoubleTensor = _define("DoubleTensor", dtypes.float64)
HalfTensor = _define("HalfTensor", dtypes.float16)
BFloat16Tensor = _define("BFloat16Tensor", dtypes.bfloat16)
LongTensor = _define("LongTensor", dtypes.int64)
IntTensor = _define("IntTensor", dtypes.int32)
ShortTensor = _define("ShortTensor", dtypes.int16)
CharTensor = _define("CharTensor", dtypes.int8)
ByteTensor = _define("ByteTensor", dtypes.uint8)
BoolTensor = _define("BoolTensor", dtypes.bool_)

_NAMES = {kind.dtype: kind.__name__ for kind in BY_NAME.values()}
CUDA_TYPES = [_define(name, dtype, is_cuda=True) for dtype, name in _NAMES.items()]
_NAMES |= {
    dtypes.complex64: "ComplexFloatTensor",
    dtypes.complex128: "ComplexDoubleTensor",
    dtypes.uint16: "UInt16Tensor",
    dtypes.uint32: "UInt32Tensor",
    dtypes.uint64: "UInt64Tensor",
}


class StorageType(type):
    """Calling one makes a TypedStorage, and `isinstance` tests for its dtype."""

    dtype: dtypes.dtype

    def __call__(cls, contents: Any = 0) -> TypedStorage:
        return TypedStorage(contents, dtype=cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype

    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> TypedStorage:
        """A copy of the elements in a bytes-like object."""
        memory = UntypedStorage.from_buffer(buffer, byte_order, dtype=cls.dtype)
        return TypedStorage(dtype=cls.dtype, wrap_storage=memory)

    def from_file(cls, filename: Any, shared: bool = False, size: int = 0) -> TypedStorage:
        """The first `size` elements of a file, read as they are used."""
        return from_file(filename, shared, size, dtype=cls.dtype).storage()


def _define_storage(dtype: dtypes.dtype) -> Any:
    name = _NAMES[dtype].replace("Tensor", "Storage")
    doc = f"Makes a storage of {dtype.name}, and serves `isinstance` as its type."
    return StorageType(name, (), {"dtype": dtype, "__module__": "minitorch", "__doc__": doc})


FloatStorage = Storage = _define_storage(dtypes.float32)
DoubleStorage = _define_storage(dtypes.float64)
HalfStorage = _define_storage(dtypes.float16)
BFloat16Storage = _define_storage(dtypes.bfloat16)
LongStorage = _define_storage(dtypes.int64)
IntStorage = _define_storage(dtypes.int32)
ShortStorage = _define_storage(dtypes.int16)
CharStorage = _define_storage(dtypes.int8)
ByteStorage = _define_storage(dtypes.uint8)
BoolStorage = _define_storage(dtypes.bool_)


def _meaning(op: str, given: Any) -> tuple[devices.Device, dtypes.dtype]:
    """The device that a type names, if it names one, and its dtype."""
    if given is Tensor or given == "torch.Tensor":
        return "cpu", dtypes.get_default_dtype()
    if isinstance(given, str):
        if given not in BY_NAME:
            raise ValueError(f"{op}: invalid type {given!r}; expected one like 'torch.FloatTensor'")
        given = BY_NAME[given]
    if isinstance(given, TensorType):
        return "cuda" if given.is_cuda else "cpu", given.dtype
    if not isinstance(given, dtypes.dtype):
        raise TypeError(f"{op}: expected a dtype, a tensor type or its name, got {given!r}")
    return None, given


@declare("method")
def tensor_type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of the tensor's type or, given a dtype, a type or its name, the tensor as that."""
    if dtype is None:
        place = "" if self.is_cpu else f"{self.device.type}."
        return f"torch.{place}{'sparse.' * self.is_sparse}{_NAMES[self.dtype]}"
    return self.to(*_meaning("type", dtype), non_blocking=non_blocking)


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, given a tensor type or its name."""
    device, dtype = _meaning("set_default_tensor_type", t)
    devices.require_default("set_default_tensor_type", device)
    dtypes.set_default_dtype(dtype)
