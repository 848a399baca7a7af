"""The Tensor: a spec over a storage (native/core/tensor.h). The ops layer gives it its methods."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from minitorch import _native
from minitorch.core import buffers, devices, dtypes, gpu, layouts, overrides, shapes, specs
from minitorch.core.buffers import Blocked
from minitorch.core.callbacks import callback, lend
from minitorch.core.layouts import contiguous_format, strided
from minitorch.core.shapes import Geometry, Order, Shape, Size
from minitorch.core.specs import Spec
from minitorch.core.storage import Storage, address_of, unblock

if TYPE_CHECKING:
    from minitorch.core.methods import TensorMethods

    class NativeTensor(TensorMethods):
        shape: Size
        ndim: builtins.int
        dtype: dtypes.dtype
        device: devices.device
        layout: layouts.layout
        requires_grad: builtins.bool
        _spec: Spec
        _shape: Shape
        _key: builtins.int
        _is_blocked: builtins.bool
        _is_writable: builtins.bool
        # A composed op that uses anything from here on cannot be replayed.
        _storage: Storage
        _version_counter: Storage  # whose version counts the writes to it
        _version: builtins.int
        _first_element: builtins.int
        _current_edge: Any  # the edge to where its gradient goes; None if it needs none
        _edge: Any  # the same, but a view's may be out of date
        _leaf_edge: Any
        _view_history: Any
        _grad: Tensor | None
        _base: Tensor | None
        _wrapper: Any  # see core/wrappers.py

        def data_ptr(self) -> builtins.int: ...
        def _plain_array(self) -> np.ndarray:
            """The values as a plain array that shares this tensor's memory; CuPy's on a GPU."""

        def _first_number(self) -> Any: ...
        def _alias(self) -> Tensor:
            """Another tensor on the same memory, with no history."""

        def _alias_as(self, cls: type[Tensor]) -> Any: ...
        def _window(self, spec: Spec, offset: builtins.int) -> Tensor: ...
        def _wrapped(self, spec: Spec, wrapper: Any) -> Tensor: ...
        def _adopt(self, other: Tensor) -> None:
            """Become another name for the memory of `other`. The history stays."""

else:
    NativeTensor = _native.core.Tensor


class Tensor(NativeTensor):
    """An n-dimensional array that can record how it was computed."""

    __slots__ = ()

    __array_priority__ = 1000  # NumPy scalars leave operators to us
    __hash__ = object.__hash__

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        overrides.check_subclass(cls, Tensor)

    @overload
    def size(self) -> Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self, dim: builtins.int | None = None) -> Size | builtins.int:
        """The shape, or the size of one dimension."""
        if dim is None:
            return self.shape
        try:
            return self._shape[dim]
        except IndexError:
            pass
        return self._shape[self._existing_dim("size", dim)]

    def dim(self) -> builtins.int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> builtins.int:
        """The number of elements."""
        return self._spec.numel

    def __len__(self) -> builtins.int:
        if not self._shape:
            raise TypeError("len() of a 0-d tensor")
        return self._shape[0]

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
        if self._is_blocked:
            return layouts.BLOCKED_FORMATS[self.ndim]
        return "coo" if self.layout.is_sparse else layouts.PLAIN

    @property
    def is_opaque(self) -> builtins.bool:
        """Whether the layout is opaque."""
        return self.layout is layouts.opaque

    @property
    def is_sparse(self) -> builtins.bool:
        """Whether the layout is COO. `layout.is_sparse` holds for CSR and CSC too."""
        return self.layout is layouts.sparse_coo

    @overload
    def stride(self) -> Shape: ...
    @overload
    def stride(self, dim: builtins.int) -> builtins.int: ...
    def stride(self, dim: builtins.int | None = None) -> Shape | builtins.int:
        """The step in elements along each dimension, or along one."""
        self._require_strided("stride")
        strides = self._spec.strides
        return strides if dim is None else strides[self._existing_dim("stride", dim)]

    def storage_offset(self) -> builtins.int:
        """Where in the storage the first element lies."""
        return self._first_element

    def is_contiguous(
        self, memory_format: layouts.memory_format = contiguous_format
    ) -> builtins.bool:
        """Whether the elements fill their memory in the order of `memory_format`."""
        spec, order = self._spec, memory_format.order
        if order is None:
            return spec.is_contiguous
        if self.layout.is_sparse or len(order) != spec.ndim:
            return False
        return shapes.is_dense(spec.shape, spec.strides, order)

    def _plain_values(self) -> np.ndarray:
        """The values as a plain array, for reading only. A blocked storage stays blocked."""
        blocked = self._blocked()
        return buffers.to_plain(blocked) if blocked else self._plain_array()

    def _blocked(self) -> Blocked | None:
        buffer = self._storage.buffer
        return buffer if type(buffer) is Blocked else None

    def _geometry(self) -> Geometry:
        return Geometry(self._shape, self._spec.strides, self._first_element)

    def _order(self) -> Order:
        return specs.order_of(self._spec)

    def _channels_last(self) -> Order:
        return specs.channels_last(self._spec)

    def _view(self, shape: Shape, strides: Shape, offset: builtins.int) -> Tensor:
        return self._window(specs.viewed(self._spec, shape, strides), offset)

    def _set_layout(self, layout: layouts.layout) -> Self:
        spec = Spec(self._shape, self._spec.strides, self.dtype, self.device, layout)
        self._adopt(self._window(spec, self._first_element))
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


lend(Tensor=Tensor, Size=Size, dtypes_by_numpy=dtypes.FROM_NUMPY, cpu=devices.cpu, strided=strided)

# A strided tensor with a new storage around a plain array.
from_array: Callable[[np.ndarray], Tensor] = _native.core.from_array
from_storage: Callable[[Spec, Storage], Tensor] = _native.core.from_storage


def from_blocked(blocked: Blocked) -> Tensor:
    """A strided tensor whose storage is blocked until someone looks."""
    return from_storage(blocked.plain_spec(), Storage(blocked))


def whole_storage(tensor: Tensor) -> Tensor:
    """A vector over every element of a strided tensor's storage."""
    make_plain(tensor)
    return tensor._view((tensor._storage.bytes // tensor.dtype.itemsize,), (1,), 0)


@callback
def make_plain(tensor: Tensor) -> None:
    tensor._require_strided("reading the memory")
    unblock(tensor._storage)


@callback
def foreign_array(tensor: Tensor) -> gpu.Array:
    """`_plain_array`, for a tensor that is not plain memory on the host."""
    tensor._require_strided("reading the memory")
    if tensor.device is devices.meta:
        raise NotImplementedError(
            "a tensor on the meta device has a shape but no values, so none can be read. "
            "Give a module memory with to_empty(device=...)."
        )
    start = tensor._first_element * tensor.dtype.itemsize if tensor.numel() else 0
    return gpu.view(
        tensor._storage.buffer, tensor._shape, tensor.stride(), start, tensor.dtype.numpy
    )


@callback
def foreign_address(tensor: Tensor) -> int:
    tensor._require_strided("data_ptr")
    unblock(tensor._storage)
    start = address_of(tensor._storage)
    return start + tensor._first_element * tensor.dtype.itemsize if start and tensor.numel() else 0
