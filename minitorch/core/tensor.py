"""The Tensor: a shape and a dtype over a storage. The ops layer gives it its methods."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from minitorch.core import buffers, devices, dtypes, keys, layouts, overrides, shapes
from minitorch.core.buffers import Blocked
from minitorch.core.dtypes import FROM_NUMPY
from minitorch.core.keys import NOT_LAYOUTS
from minitorch.core.layouts import contiguous_format, strided
from minitorch.core.shapes import Geometry, Order, Shape, Size, as_size
from minitorch.core.storage import Storage, element_strides

if TYPE_CHECKING:
    from minitorch.core.methods import TensorMethods
else:
    TensorMethods = object

_new = object.__new__


class Tensor(TensorMethods):
    """An n-dimensional array that can record how it was computed."""

    __slots__ = (
        "__dict__", "__weakref__", "_array", "_base", "_edge", "_key", "_shape", "_storage", "dtype"
    )  # fmt: skip

    dtype: dtypes.dtype
    _shape: Shape
    _storage: Storage
    _array: np.ndarray | None  # the values, once known to be plain; CuPy's on a GPU
    _key: builtins.int
    _edge: Any  # where its gradient goes; None if it needs none
    _base: Tensor | None  # what it is a view of

    # Most tensors never change these, so they cost nothing to create.
    layout = strided
    _first_element = 0  # its place in the storage
    _grad: Tensor | None = None
    _leaf_edge: Any = None  # a leaf's edge, kept with its hooks while requires_grad is off
    _view_history: Any  # a view's: what its base was like when its edge was made

    __array_priority__ = 1000  # NumPy scalars leave operators to us
    __hash__ = object.__hash__

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        overrides.check_subclass(cls, Tensor)

    @property
    def device(self) -> devices.device:
        """Where the tensor lives."""
        return devices.current_gpu() if self._key & keys.CUDA else devices.cpu

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return as_size(self._shape)

    @overload
    def size(self) -> Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self, dim: builtins.int | None = None) -> Size | builtins.int:
        """The shape, or the size of one dimension."""
        if dim is None:
            return as_size(self._shape)
        return self._shape[self._existing_dim("size", dim)]

    @property
    def ndim(self) -> builtins.int:
        """The number of dimensions."""
        return len(self._shape)

    def dim(self) -> builtins.int:
        """The number of dimensions."""
        return len(self._shape)

    def numel(self) -> builtins.int:
        """The number of elements."""
        return math.prod(self._shape)

    ndimension = dim
    nelement = numel

    def element_size(self) -> builtins.int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a float."""
        return self.dtype.is_floating_point

    @overrides.replaceable_property
    def format(self) -> str:
        """How the memory lies just now: "plain", "nCw16c", "nChw16c", "nCdhw16c" or "coo"."""
        blocked = self._blocked()
        return blocked.format if blocked else "coo" if self.is_sparse else layouts.PLAIN

    @property
    def is_opaque(self) -> builtins.bool:
        """Whether the layout is opaque."""
        return self.layout is layouts.opaque

    @property
    def is_sparse(self) -> builtins.bool:
        """Whether the layout is sparse."""
        return self.layout is layouts.sparse_coo

    @overload
    def stride(self) -> Shape: ...
    @overload
    def stride(self, dim: builtins.int) -> builtins.int: ...
    def stride(self, dim: builtins.int | None = None) -> Shape | builtins.int:
        """The step in elements along each dimension, or along one."""
        self._require_strided("stride")
        return (
            self._strides() if dim is None else self._strides()[self._existing_dim("stride", dim)]
        )

    def storage_offset(self) -> builtins.int:
        """Where in the storage the first element lies."""
        return self._first_element

    def is_contiguous(
        self, memory_format: layouts.memory_format = contiguous_format
    ) -> builtins.bool:
        """Whether the elements fill their memory in the order of `memory_format`."""
        order = memory_format.order
        if order is None and self._array is not None:
            return self._array.flags.c_contiguous
        if self.is_sparse or (order and len(order) != len(self._shape)):
            return False
        return shapes.is_dense(self._shape, self._strides(), order)

    def data_ptr(self) -> builtins.int:
        """The address of the first element."""
        self._require_strided("data_ptr")
        return (
            self._storage.data_ptr() + self._first_element * self.dtype.itemsize
            if self.numel()
            else 0
        )

    def untyped_storage(self) -> Storage:
        """The storage, which views of this tensor share."""
        self._require_strided("untyped_storage")
        return self._storage

    @property
    def _version(self) -> builtins.int:
        return self._storage.version

    def _look(self) -> np.ndarray:
        """The values as a plain array that shares this tensor's memory."""
        array = self._array
        if array is None:
            self._require_strided("reading the memory")
            array = self._array = self._storage.plain()
        return array

    def _peek(self) -> np.ndarray:
        """The values as a plain array, for reading only. A blocked storage stays blocked."""
        blocked = self._blocked()
        return buffers.to_plain(blocked) if blocked else self._look()

    def _blocked(self) -> Blocked | None:
        buffer = self._storage.buffer
        return buffer if isinstance(buffer, Blocked) else None

    def _strides(self) -> Shape:
        if blocked := self._blocked():
            return shapes.dense_strides(self._shape, blocked.order)
        return element_strides(self._look())

    def _geometry(self) -> Geometry:
        return Geometry(self._shape, self._strides(), self._first_element)

    def _order(self) -> Order:
        """The order of dimensions that a copy should keep."""
        if blocked := self._blocked():
            return blocked.order
        array = self._look()
        if array.flags.c_contiguous and 1 not in self._shape:
            return None
        return shapes.common_order(self._shape, [element_strides(array)])

    def _channels_last(self) -> Order:
        """The channels-last order if this tensor lies in it, else None."""
        shape, array = self._shape, self._array
        if len(shape) < 4:
            return None
        if array is None:
            if (blocked := self._blocked()) and blocked.order is None:
                return None
        elif array.strides[-1] < array.strides[1]:  # the usual case, and quick to tell
            return None
        return shapes.channels_last_order(self._shape, self._strides())

    def _alias(self, cls: type[Tensor] | None = None) -> Any:
        """Another tensor on the same memory, with no history."""
        alias = _new(cls or Tensor)
        alias._storage, alias._array, alias._shape = self._storage, self._array, self._shape
        alias.dtype, alias._key = self.dtype, self._key
        alias._edge = alias._base = None
        if self._first_element:
            alias._first_element = self._first_element
        if self.layout is not strided:
            alias.layout = self.layout
        return alias

    def _adopt(self, other: Tensor) -> None:
        """Become another name for the memory of `other`. The history stays."""
        self._storage, self._array, self._shape = other._storage, other._array, other._shape
        self.dtype, self._key = other.dtype, other._key
        self._first_element, self.layout = other._first_element, other.layout

    def _view(self, shape: Shape, strides: Shape, offset: builtins.int) -> Tensor:
        array = self._storage.view(self.dtype.numpy, shape, strides, offset)
        return self._view_as_array(array, offset)

    def _view_as_array(self, array: np.ndarray, offset: builtins.int) -> Tensor:
        """A tensor for `array`, which starts at `offset` in this tensor's storage."""
        view = _new(Tensor)
        view._storage, view._array, view._shape = self._storage, array, array.shape
        view.dtype, view._key = self.dtype, self._key & NOT_LAYOUTS
        view._edge = view._base = None
        if offset:
            view._first_element = offset
        return view

    def _set_layout(self, layout: layouts.layout) -> Tensor:
        self.layout, self._key = layout, self._key & NOT_LAYOUTS | layout.key
        return self

    def _require_strided(self, what: str) -> None:
        if self.layout is not strided:
            raise RuntimeError(
                f"{what} needs a strided tensor, but this one has layout {self.layout}. "
                "Call to_dense() first."
            )

    def _existing_dim(self, op: str, dim: builtins.int) -> builtins.int:
        if not self._shape:
            raise IndexError(f"{op}: dimension {dim} was asked of a tensor with no dimensions")
        return shapes.wrap_dim(op, dim, len(self._shape))


def from_array(array: np.ndarray) -> Tensor:
    """A strided tensor with a new storage around a plain array."""
    tensor = _new(Tensor)
    tensor._storage, tensor._array, tensor._shape = Storage(array), array, array.shape
    tensor.dtype = dtype = FROM_NUMPY[array.dtype]
    tensor._key = dtype.key
    tensor._edge = tensor._base = None
    return tensor


def from_blocked(blocked: Blocked) -> Tensor:
    """A strided tensor whose storage is blocked until someone looks."""
    tensor = _new(Tensor)
    tensor._storage, tensor._array, tensor._shape = Storage(blocked), None, blocked.shape
    tensor.dtype = dtype = FROM_NUMPY[blocked.dtype]
    tensor._key = dtype.key
    tensor._edge = tensor._base = None
    return tensor
