"""A tensor's memory as an object of its own, and tensors on memory that is already there."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from minitorch.autograd import leaves
from minitorch.core import devices, dtypes, shapes, specs
from minitorch.core.gpu_storage import from_gpu_array, host_values
from minitorch.core.mapping import MappedFile
from minitorch.core.modes import mode
from minitorch.core.storage import Storage, address_of, unblock
from minitorch.core.tensor import Tensor, from_array, from_storage
from minitorch.ops import arguments
from minitorch.ops.creation import Options, empty
from minitorch.ops.declaration import declare

__all__ = ["TypedStorage", "UntypedStorage", "from_file", "is_storage"]

Path = str | os.PathLike[str]


def _mapped(op: str, filename: Path, shared: bool, nbytes: int) -> Tensor:
    """The first bytes of a file. One that is `shared` is made or lengthened to hold them."""
    if nbytes < 0:
        raise RuntimeError(f"{op}: the size must not be negative, but is {nbytes} bytes")
    flags = os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY
    try:
        with open(os.open(filename, flags, 0o600), "r+b" if shared else "rb") as file:
            if (length := os.fstat(file.fileno()).st_size) < nbytes:
                if not shared:
                    raise RuntimeError(f"{op}: {filename} has {length} bytes, not {nbytes} or more")
                file.truncate(nbytes)
            if not nbytes:
                return empty(0, dtype=dtypes.uint8, device=devices.cpu)
            return from_array(MappedFile(file, shared).array(0, dtypes.uint8.numpy, nbytes))
    except OSError as error:
        raise RuntimeError(f"{op}: unable to open file {filename}: {error.strerror}") from error


class BaseStorage:
    """A row of elements in memory that tensors may share."""

    dtype: dtypes.dtype
    device: devices.device
    _storage: Storage

    def _hold(self, contents: Any, dtype: dtypes.dtype, device: devices.Device) -> None:
        """New memory for so many elements, or with these."""
        device = devices.cpu if device is None else device
        values = np.array(contents, dtype.numpy) if isinstance(contents, Sequence) else None
        memory = empty(contents if values is None else values.size, dtype=dtype, device=device)
        if values is not None:
            memory.copy_(from_array(values))
        self._storage, self.dtype, self.device = memory._storage, dtype, memory.device

    @classmethod
    def _of(cls, tensor: Tensor, dtype: dtypes.dtype) -> Self:
        tensor._require_strided("a storage")
        self = object.__new__(cls)
        self._storage, self.dtype, self.device = tensor._storage, dtype, tensor.device
        unblock(self._storage)
        return self

    def _elements(self) -> Tensor:
        return from_storage(specs.dense((len(self),), self.dtype, self.device), self._storage)

    def untyped(self) -> "UntypedStorage":
        """The same memory, as bytes."""
        return UntypedStorage._of(self._elements(), dtypes.uint8)

    def nbytes(self) -> int:
        """The size of the memory."""
        return self._storage.bytes

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes()

    def data_ptr(self) -> int:
        """The address of its first byte."""
        return address_of(self._storage)

    @property
    def is_cuda(self) -> bool:
        """Whether the memory is on a GPU."""
        return self.device.type == "cuda"

    def is_shared(self) -> bool:
        """Whether other processes can share the memory."""
        return self._elements().is_shared()

    def is_pinned(self) -> bool:
        """Whether the GPU can read the memory by itself."""
        return self._elements().is_pinned()

    def share_memory_(self) -> Self:
        """Move, with all its tensors, into memory that child processes share."""
        self._elements().share_memory_()
        return self

    def __getitem__(self, index: int | slice) -> Any:
        """An element, or a storage that shares a stretch of the memory."""
        if not isinstance(index, slice):
            return self._elements()[arguments.integer("storage[]", "index", index)].item()
        if index.step not in (None, 1):
            raise RuntimeError(f"a slice of a storage must have a step of 1, not {index.step}")
        part = self._elements()[index]
        if part.is_meta:
            return self._of(part.clone(), self.dtype)
        wrap = from_gpu_array if self.is_cuda else from_array
        return self._of(wrap(part._plain_array()), self.dtype)

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._elements()[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._elements().tolist()

    def fill_(self, value: Any) -> Self:
        """Set every element to `value`."""
        self._elements().fill_(value)
        return self

    def copy_(self, source: "BaseStorage", non_blocking: bool = False) -> Self:
        """Write the elements of a storage of the same size over these."""
        if len(source) != len(self):
            raise RuntimeError(f"copy_: storages of sizes {len(self)} and {len(source)} differ")
        self._elements().copy_(source._elements(), non_blocking)
        return self

    def clone(self) -> Self:
        """A copy with memory of its own."""
        return self._of(self._elements().clone(), self.dtype)

    __copy__ = clone

    def to(self, *, device: devices.Device, non_blocking: bool = False) -> Self:
        """The storage on a device: the same memory if it is there, else a copy."""
        return self._of(self._elements().to(device, non_blocking=non_blocking), self.dtype)

    def cpu(self) -> Self:
        """The storage on the CPU."""
        return self.to(device=devices.cpu)

    def resize_(self, size: int) -> Self:
        """Move, with all its tensors, to memory for `size` elements. Those that fit are kept."""
        if self.device is not devices.cpu or self.is_shared() or self.is_pinned():
            raise RuntimeError("resize_: only a CPU storage that is not shared or pinned can grow")
        if size != len(self):
            memory, kept = self._elements().new_empty(size), min(size, len(self))
            memory[:kept] = self._elements()[:kept]
            self._storage.hold(memory._plain_array())
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild_storage, (type(self), self._elements())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._storage is other._storage

    def __hash__(self) -> int:
        return hash(self._storage)

    def __repr__(self) -> str:
        values = ["..."] if self.device is devices.meta else host_values(self._elements()).tolist()
        kind = f"dtype={self.dtype}, " if isinstance(self, TypedStorage) else ""
        summary = f"{type(self).__name__}({kind}device={self.device}) of size {len(self)}"
        return "".join(f" {value}\n" for value in values) + f"[torch.storage.{summary}]"


def rebuild_storage(cls: type[BaseStorage], elements: Tensor) -> BaseStorage:
    return cls._of(elements, elements.dtype)


class UntypedStorage(BaseStorage):
    """Bytes that tensors may share. It is made from their number, or from a list of them."""

    def __init__(self, contents: int | Sequence[int] = 0, *, device: devices.Device = None) -> None:
        self._hold(contents, dtypes.uint8, device)

    @classmethod
    def from_file(cls, filename: Path, shared: bool = False, nbytes: int = 0) -> Self:
        """The first `nbytes` of a file, read as they are used. Writes reach it if `shared`."""
        return cls._of(_mapped("from_file", filename, shared, nbytes), dtypes.uint8)

    @classmethod
    def from_buffer(
        cls, buffer: Any, byte_order: str = "native", *, dtype: dtypes.dtype = dtypes.uint8
    ) -> Self:
        """A copy of bytes that hold `dtype` elements in "native", "little" or "big" order."""
        array = np.frombuffer(buffer, dtype.numpy.newbyteorder(byte_order))  # type: ignore[arg-type]
        return cls._of(from_array(array.astype(dtype.numpy)), dtypes.uint8)


class TypedStorage(BaseStorage):
    """A storage with a dtype. It is made from a size or a list, or around an untyped one."""

    def __init__(
        self,
        contents: int | Sequence[Any] = 0,
        *,
        dtype: dtypes.dtype | None = None,
        device: devices.Device = None,
        wrap_storage: UntypedStorage | None = None,
    ) -> None:
        self._hold(contents, dtype or dtypes.get_default_dtype(), device)
        if wrap_storage is not None:
            self._storage, self.device = wrap_storage._storage, wrap_storage.device

    def _new_shared(self, size: int, *, device: devices.Device = None) -> "TypedStorage":
        """Collate functions that are modelled on PyTorch's call this."""
        return TypedStorage(size, dtype=self.dtype, device=device).share_memory_()


def is_storage(obj: Any) -> bool:
    """Whether `obj` is a storage, typed or not."""
    return isinstance(obj, BaseStorage)


def tensor_on(storage: BaseStorage, dtype: dtypes.dtype) -> Tensor:
    """A vector over all the whole elements of a storage."""
    size = dtype.itemsize
    return storage.untyped()._elements()[: storage.nbytes() // size * size].view(dtype).detach()


@declare("method", pure=False, overridable=False)
def untyped_storage(self: Tensor) -> UntypedStorage:
    """The memory, which views of this tensor share, as bytes."""
    return UntypedStorage._of(self, dtypes.uint8)


@declare("method", pure=False, overridable=False)
def storage(self: Tensor) -> TypedStorage:
    """The memory, which views of this tensor share, as elements of its dtype."""
    return TypedStorage._of(self, self.dtype)


@declare("function", pure=False, overridable=False)
def from_file(filename: Path, shared: bool | None = None, size: int = 0, **options: Any) -> Tensor:
    """The first `size` elements of a file, read as they are used. Writes reach it if `shared`."""
    options.setdefault("device", devices.cpu)
    new = Options("from_file", **options)
    return new.finish(
        _mapped(new.op, filename, bool(shared), size * new.dtype.itemsize).view(new.dtype)
    )


@declare("method", pure=False)
def set_(
    self: Tensor,
    source: Tensor | BaseStorage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Become a view of another tensor or of a storage, which grows if it must; or else empty."""
    op = "set_"
    source = self.new_empty(0) if source is None else source
    if not isinstance(source, Tensor | BaseStorage):
        raise arguments.wrong_type(op, "source", source, "Tensor or a storage")
    if mode.grad_enabled and (self.requires_grad or getattr(source, "requires_grad", False)):
        raise RuntimeError("set_ is an in-place operation with no derivative. Use no_grad().")
    has_dtype = isinstance(source, UntypedStorage) or source.dtype is self.dtype
    if not has_dtype or source.device is not self.device:
        raise RuntimeError(
            f"set_: a tensor of {self.dtype} on {self.device} cannot take the memory of "
            f"{source.dtype} on {source.device}. Assign to .data instead."
        )
    self._require_strided(op)
    memory = source if isinstance(source, Tensor) else tensor_on(source, self.dtype)
    whole = storage(memory)
    if size is not None:
        shape = arguments.size(op, (size,))
        steps = arguments.size(op, (stride,)) if stride else shapes.dense_strides(shape)
        offset = memory._first_element + arguments.integer(op, "storage_offset", storage_offset)
        if len(steps) == len(shape) and 0 not in shape and not memory.is_meta:
            needed = offset + shapes.span(shape, steps)
            whole = whole.resize_(needed) if needed > len(whole) else whole
        memory = whole._elements().as_strided(shape, steps, offset)
    self._version_counter.version += 1  # for whatever has saved its old values
    self._adopt(memory)
    self._base = None
    leaves.data_changed(self)
    return self


@declare("method", pure=False)
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether the two are the same view of the same storage."""
    return self._storage is tensor._storage and self._geometry() == tensor._geometry()
