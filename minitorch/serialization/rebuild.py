"""Our own version of each function that PyTorch's pickles call to make a tensor.

Their arguments come from the file, so each is checked.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from minitorch.core import dtypes, layouts, shapes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops import empty, pickling
from minitorch.ops.sparse import sparse_coo_tensor
from minitorch.serialization import names
from minitorch.serialization.errors import CheckpointError

LAYOUTS = {
    "torch.strided": layouts.strided,
    "torch._mkldnn": layouts.opaque,
    "torch.sparse_coo": layouts.sparse_coo,
    "torch.sparse_csr": layouts.sparse_csr,
    "torch.sparse_csc": layouts.sparse_csc,
}


class StorageType:
    """Stands for `torch.FloatStorage` and its kind, which say only what the dtype is."""

    def __init__(self, name: str, dtype: dtypes.dtype) -> None:
        self.name, self.dtype = name, dtype

    def __reduce__(self) -> str:
        return self.name


_PREFIXES = {
    dtypes.float32: "Float",
    dtypes.float64: "Double",
    dtypes.float16: "Half",
    dtypes.bfloat16: "BFloat16",
    dtypes.int64: "Long",
    dtypes.int32: "Int",
    dtypes.int16: "Short",
    dtypes.int8: "Char",
    dtypes.uint8: "Byte",
    dtypes.bool_: "Bool",
}
STORAGE_TYPES = {dtype: StorageType(f"{name}Storage", dtype) for dtype, name in _PREFIXES.items()}
STORAGE_TYPES[dtypes.complex64] = StorageType("ComplexFloatStorage", dtypes.complex64)
STORAGE_TYPES[dtypes.complex128] = StorageType("ComplexDoubleStorage", dtypes.complex128)
UNTYPED = StorageType("UntypedStorage", dtypes.uint8)  # for the other dtypes, as their bytes
STORAGE_NAMES = {
    f"{package}.{kind.name}": kind
    for kind in STORAGE_TYPES.values()
    for package in ("torch", "torch.cuda")
} | {"torch.storage.UntypedStorage": UNTYPED}


# The classes that tensors had before PyTorch 0.4, and the module and name of ours for each.
EARLY_CLASSES = {
    "torch.nn.parameter.Parameter": ("torch.nn.parameter", "Parameter"),
    **{
        f"{package}.{prefix}Tensor": ("torch", f"{prefix}Tensor")
        for prefix in _PREFIXES.values()
        for package in ("torch", "torch.cuda")
    },
}


def storage_type(name: str) -> StorageType:
    if name not in STORAGE_NAMES:
        raise CheckpointError(f"it needs {name[:100]}, which minitorch does not have")
    return STORAGE_NAMES[name]


class Stored:
    """A storage from the file: its elements, and its format if it belongs to opaque tensors."""

    def __init__(self, elements: Tensor, format: str | None) -> None:
        self.elements, self.format = elements, format
        self._blocked: Tensor | None = None

    @functools.cached_property
    def negated(self) -> "Stored":
        """For views whose negation PyTorch has put off. They share it, however many they are."""
        return Stored(-self.elements, self.format)

    @functools.cached_property
    def conjugated(self) -> "Stored":
        """The same, for a conjugation."""
        return Stored(self.elements.conj(), self.format)

    def view(self, offset: int, shape: Shape, strides: Shape) -> Tensor:
        count = self.elements.numel()
        _require(
            0 in shape or offset + shapes.span(shape, strides) <= count,
            f"a tensor of size {shape}, stride {strides} and offset {offset} lies outside its "
            f"storage of {count} elements",
        )
        view = self.elements._view(shape, strides, offset)
        if self.format is None:
            return view
        is_whole = view.is_contiguous() and math.prod(shape) == count
        _require(is_whole, "an opaque tensor does not fill its storage")
        if self.format == layouts.PLAIN:
            return view._set_layout(layouts.opaque)
        if self._blocked is None:
            self._blocked = view.to_opaque(self.format)
        _require(self._blocked.shape == shape, "one blocked storage has two shapes")
        return self._blocked.detach()


class Part(NamedTuple):
    """Before PyTorch 1.0, a storage could be a stretch of another."""

    whole: Stored
    start: int
    length: int


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise CheckpointError(f"the file is damaged: {problem}")


def _check_geometry(offset: int, size: Shape, stride: Shape) -> None:
    _require(isinstance(size, tuple) and isinstance(stride, tuple), "a tensor has no size")
    are_sizes = all(type(n) is int and 0 <= n < 2**63 for n in (offset, *size, *stride))
    _require(are_sizes and len(size) == len(stride), "a tensor's size or stride is invalid")


def tensor(
    stored: Stored | Part,
    offset: int,
    size: Shape,
    stride: Shape,
    requires_grad: bool = False,
    hooks: Any = None,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    _require(isinstance(stored, Stored | Part), "a tensor has no storage")
    _check_geometry(offset, size, stride)
    if isinstance(stored, Part):
        part, stored = stored, stored.whole
        is_inside = offset + shapes.span(size, stride) <= part.length
        _require(0 in size or is_inside, "a tensor lies outside its part of a storage")
        offset += part.start
    if metadata and metadata.get("neg"):
        stored = stored.negated
    if metadata and metadata.get("conj"):
        stored = stored.conjugated
    return stored.view(offset, tuple(size), tuple(stride)).requires_grad_(requires_grad)


def untyped_tensor(
    stored: Stored,
    offset: int,
    size: Shape,
    stride: Shape,
    requires_grad: bool,
    hooks: Any,
    dtype: dtypes.dtype,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    """`tensor`, on a storage of bytes."""
    is_bytes = isinstance(stored, Stored) and stored.elements.dtype is dtypes.uint8
    _require(is_bytes and stored.format is None and not metadata, "a tensor has no storage")
    _require(isinstance(dtype, dtypes.dtype), "a tensor has no dtype")
    count = stored.elements.numel() // dtype.itemsize
    elements = stored.elements[: count * dtype.itemsize].view(dtype)
    return tensor(Stored(elements, None), offset, size, stride, requires_grad)


def meta_tensor(dtype: dtypes.dtype, size: Shape, stride: Shape, requires_grad: bool) -> Tensor:
    _require(isinstance(dtype, dtypes.dtype), "a tensor has no dtype")
    _check_geometry(0, size, stride)
    return pickling.rebuild_on_meta(dtype, size, stride).requires_grad_(requires_grad)


def early_tensor(stored: Stored | Part | None, offset: int, size: Shape, stride: Shape) -> Tensor:
    """Before PyTorch 0.4 there were no scalars: a tensor without dimensions was empty."""
    if stored is None:
        return empty(0, device="cpu")
    return tensor(stored, offset, size, stride) if size else tensor(stored, 0, (0,), (1,))


def is_early_state(target: Any, state: Any) -> bool:
    """Before PyTorch 0.4, a tensor or a variable could be pickled as an empty one and a state."""
    is_plain = isinstance(target, Tensor) and not hasattr(target, "__setstate__")
    return is_plain and type(state) is tuple and len(state) in (4, 5)


def fill(target: Tensor, state: tuple[Any, ...]) -> None:
    """The state is a tensor's arguments, or (data, grad, hooks, requires_grad, volatile)."""
    values, requires_grad = (early_tensor(*state), False) if len(state) == 4 else state[::3]
    is_new = target.shape == (0,) and target.layout is layouts.strided
    _require(is_new and isinstance(values, Tensor), "a tensor's state is invalid")
    target.requires_grad_(False).data = values
    target.requires_grad_(requires_grad is True and values.is_floating_point())


def parameter(
    data: Tensor, requires_grad: bool, hooks: Any, attributes: dict[str, Any] | None = None
) -> Tensor:
    return _dressed(data, parameter_class(), requires_grad, attributes or {})


def parameter_with_state(data: Tensor, requires_grad: bool, hooks: Any, attributes: Any) -> Tensor:
    return parameter(data, requires_grad, hooks, attributes)


def parameter_class() -> type[Tensor]:
    """Found by name, like any class in a pickle, for `nn` is a layer above this one."""
    return names.import_ours("torch.nn.parameter", "Parameter")


def subclass(
    make: Callable[..., Tensor], cls: type[Tensor], args: tuple[Any, ...], attributes: Any
) -> Tensor:
    _require(
        make in (tensor, untyped_tensor, sparse, meta_tensor) and type(args) is tuple,
        "a tensor has no values",
    )
    values = make(*args)
    return _dressed(values, cls, values.requires_grad, attributes or {})


_OURS = frozenset(name for name in dir(Tensor) if name.startswith("_")) | {"layout"}


def _dressed(values: Tensor, cls: type[Tensor], requires_grad: bool, attributes: Any) -> Tensor:
    _require(isinstance(values, Tensor) and issubclass(cls, Tensor), "a tensor has another type")
    is_valid = isinstance(attributes, dict) and _OURS.isdisjoint(attributes)
    _require(is_valid, "a tensor's attributes are invalid")
    result = pickling.rebuild_tensor(cls, values, requires_grad)
    vars(result).update(attributes)
    return result


def layout(name: str) -> layouts.layout:
    if name not in LAYOUTS:
        raise CheckpointError(f"it needs the layout {name}, which minitorch does not have")
    return LAYOUTS[name]


def sparse(kind: layouts.layout, parts: tuple[Any, ...]) -> Tensor:
    _require(
        kind in (layouts.sparse_coo, *layouts.COMPRESSED), "a sparse tensor has a dense layout"
    )
    count = 2 if kind is layouts.sparse_coo else 3
    tensors, size = parts[:count], parts[count]
    are_tensors = all(isinstance(part, Tensor) for part in tensors)
    _require(are_tensors and isinstance(size, tuple), "a sparse tensor lacks a part")
    _require(not any(x.layout.is_sparse for x in tensors), "a sparse tensor has sparse parts")
    if kind in layouts.COMPRESSED:
        return pickling.rebuild_compressed(kind, *tensors, size)
    indices, values = tensors
    is_coalesced = len(parts) > 3 and parts[3]  # early files do not say
    return sparse_coo_tensor(indices, values, size, is_coalesced=is_coalesced)


# The module and name that each has in a file.
NAMES: dict[Any, tuple[str, str]] = {
    tensor: ("torch._utils", "_rebuild_tensor_v2"),
    untyped_tensor: ("torch._utils", "_rebuild_tensor_v3"),
    UNTYPED: ("torch.storage", "UntypedStorage"),
    early_tensor: ("torch._utils", "_rebuild_tensor"),
    meta_tensor: ("torch._utils", "_rebuild_meta_tensor_no_storage"),
    parameter: ("torch._utils", "_rebuild_parameter"),
    parameter_with_state: ("torch._utils", "_rebuild_parameter_with_state"),
    sparse: ("torch._utils", "_rebuild_sparse_tensor"),
    subclass: ("torch._tensor", "_rebuild_from_type_v2"),
    layout: ("torch.serialization", "_get_layout"),
    **{kind: ("torch", kind.name) for kind in STORAGE_TYPES.values()},
}
