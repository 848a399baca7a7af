"""Pickles an object as PyTorch would, and sets the memory of its tensors aside."""

import pickle
from collections import OrderedDict
from types import FunctionType
from typing import IO, Any, ClassVar

import numpy as np

from minitorch.core import dtypes, layouts
from minitorch.core.gpu_storage import host_values
from minitorch.core.shapes import Size
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor, whole_storage
from minitorch.core.torch_function import without_overrides
from minitorch.ops import pickling
from minitorch.ops.compressed import parts_of
from minitorch.serialization import layers, names, rebuild

PROTOCOL = 2  # the only one that PyTorch's `weights_only` reads


class _Reference(tuple[Any, ...]):
    """The persistent id of a storage."""


# Unlike its twin in C, this one lets a subclass choose how to write a name.
_PythonPickler: Any = pickle._Pickler


class Pickler(_PythonPickler):
    """Writes PyTorch's names for ours, and a reference for each storage."""

    def __init__(self, file: IO[bytes], is_legacy: bool) -> None:
        super().__init__(file, PROTOCOL)
        self._no_view = (None,) if is_legacy else ()  # there a storage could be part of another
        self.storages: dict[str, np.ndarray] = {}  # the elements, by key
        self.formats: dict[str, str] = {}  # of the opaque ones
        self._references: dict[tuple[Storage, dtypes.dtype], _Reference] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        # `weights_only` would refuse these, and with them the whole checkpoint.
        if isinstance(obj, np.bool_ | np.integer | np.floating):
            obj = obj.item()
        elif isinstance(obj, str) and type(obj).__name__ == "TorchVersion":
            obj = str(obj)
        super().save(obj, save_persistent_id)

    def save_global(self, obj: Any, name: str | None = None) -> None:
        theirs = rebuild.NAMES.get(obj) or names.their_name(obj, name or obj.__qualname__)
        if theirs is None or "." in theirs[1]:
            return super().save_global(obj, name)
        self.write(pickle.GLOBAL + "{}\n{}\n".format(*theirs).encode())
        self.memoize(obj)

    dispatch: ClassVar[dict[type, Any]] = {**_PythonPickler.dispatch, FunctionType: save_global}

    def persistent_id(self, obj: Any) -> Any:
        return tuple(obj) if type(obj) is _Reference else None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            is_lazy = type(obj) is not Tensor and names.import_ours(
                "torch.nn.parameter", "is_lazy"
            )(obj)
            return NotImplemented if is_lazy else self._reduce_tensor(obj)
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, layouts.layout):
            return rebuild.layout, tuple(name for name, x in rebuild.LAYOUTS.items() if x is obj)
        if extras := layers.extra_state(obj):
            make, args, state, *rest = obj.__reduce_ex__(PROTOCOL)
            return make, args, state | extras, *rest
        return NotImplemented

    @without_overrides
    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        attributes = pickling.user_attributes(tensor)
        if type(tensor) is not Tensor and type(tensor) is rebuild.parameter_class():
            args: tuple[Any, ...] = (tensor.detach(), tensor.requires_grad, OrderedDict())
            if attributes:
                return rebuild.parameter_with_state, (*args, attributes)
            return rebuild.parameter, args
        make, parts = self._reduce_values(tensor)
        if type(tensor) is Tensor and not attributes:
            return make, parts
        return rebuild.subclass, (make, type(tensor), parts, attributes)

    def _reduce_values(self, tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
        values = tensor.detach()
        if tensor.is_meta:
            geometry = tensor._shape, tensor.stride()
            return rebuild.meta_tensor, (tensor.dtype, *geometry, tensor.requires_grad)
        if tensor.layout in layouts.COMPRESSED:
            return rebuild.sparse, (tensor.layout, (*parts_of(values).values(), values.shape))
        if tensor.is_sparse:
            parts = (values._indices(), values._values(), values.shape, values.is_coalesced())
            return rebuild.sparse, (tensor.layout, parts)
        plain = values.to_dense()
        shape, strides, offset = plain._geometry()
        reference = self._reference(tensor, plain)
        args: Any = (reference, offset, shape, strides, tensor.requires_grad, OrderedDict())
        if tensor.dtype in rebuild.STORAGE_TYPES:
            return rebuild.tensor, args
        return rebuild.untyped_tensor, (*args, tensor.dtype)

    def _reference(self, tensor: Tensor, plain: Tensor) -> _Reference:
        """Tensors that share a storage and a dtype get the same one."""
        kind = rebuild.STORAGE_TYPES.get(tensor.dtype, rebuild.UNTYPED)
        dtype, identity = kind.dtype, (tensor._storage, tensor.dtype)
        if identity not in self._references:
            key = str(len(self.storages))
            raw = host_values(whole_storage(plain)).view(np.uint8)
            count = raw.size // dtype.itemsize
            self.storages[key] = raw[: count * dtype.itemsize].view(dtype.numpy)
            if tensor.is_opaque:
                self.formats[key] = tensor.format
            fields = ("storage", kind, key, str(tensor.device), count)
            self._references[identity] = _Reference(fields + self._no_view)
        return self._references[identity]
