"""Copying and pickling tensors. A pickle holds plain values, so it does not depend on the CPU."""

import copy
import copyreg
from typing import Any, TypeVar

import numpy as np

from minitorch.core import devices, dtypes, layouts
from minitorch.core.layouts import opaque, strided
from minitorch.core.overrides import refuse_dispatch
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor, from_array, whole_storage
from minitorch.core.torch_function import without_overrides
from minitorch.kernels import copying
from minitorch.ops.compressed import parts_of, sparse_compressed_tensor
from minitorch.ops.creation import empty_strided
from minitorch.ops.declaration import declare
from minitorch.ops.sparse import sparse_coo_tensor

Subclass = TypeVar("Subclass", bound=Tensor)


def user_attributes(tensor: Tensor) -> dict[str, Any]:
    return dict(vars(tensor))


def _user_slots(tensor: Tensor) -> dict[str, Any]:
    names = set(copyreg._slotnames(type(tensor))) - set(Tensor.__slots__)  # type: ignore[attr-defined]
    return {name: getattr(tensor, name) for name in names if hasattr(tensor, name)}


def is_bare(tensor: Tensor) -> bool:
    """Whether its values are all that there is to a tensor."""
    return type(tensor) is Tensor and not tensor.requires_grad and not user_attributes(tensor)


# Pickles name these functions, so they keep their names and parameters.
@without_overrides
def rebuild_values(
    array: np.ndarray, layout: layouts.layout, format: str, order: Order = None
) -> Tensor:
    array = np.require(array, requirements=["W", "A"])
    values = from_array(array if order is None else copying.copied(array, order=order))
    return values.to_opaque(format) if layout is opaque else values


@without_overrides
def rebuild_sparse(indices: Tensor, values: Tensor, shape: Shape, coalesced: bool) -> Tensor:
    return sparse_coo_tensor(indices, values, shape, is_coalesced=coalesced)


@without_overrides
def rebuild_compressed(layout: layouts.layout, *parts: Any) -> Tensor:
    return sparse_compressed_tensor(*parts, layout=layout)


@without_overrides
def rebuild_on_gpu(values: Tensor) -> Tensor:
    return values.cuda()


@without_overrides
def rebuild_on_meta(dtype: dtypes.dtype, shape: Shape, strides: Shape) -> Tensor:
    return empty_strided(shape, strides, dtype=dtype, device=devices.meta)


def rebuild_tensor(cls: type[Subclass], values: Tensor, requires_grad: bool) -> Subclass:
    refuse_dispatch(cls)
    result = values._alias_as(cls)
    result.requires_grad = requires_grad  # no op, for its class may need attributes to handle one
    return result


@declare("method", pure=False, overridable=False)
def __getstate__(self: Tensor) -> Any:
    """The attributes that the user has given the tensor."""
    attributes, slots = user_attributes(self) or None, _user_slots(self)
    return (attributes, slots) if slots else attributes


@declare("method", pure=False, overridable=False)
@without_overrides
def __reduce_ex__(self: Tensor, protocol: Any) -> Any:
    """How `pickle` stores the tensor: its values, class and attributes."""
    if not is_bare(self):
        return rebuild_tensor, (type(self), self.detach(), self.requires_grad), self.__getstate__()
    if self.is_cuda:
        return rebuild_on_gpu, (self.cpu(),)
    if self.is_meta:
        return rebuild_on_meta, (self.dtype, self._shape, self.stride())
    if self.layout in layouts.COMPRESSED:
        return rebuild_compressed, (self.layout, *parts_of(self).values(), self._shape)
    if self.is_sparse:
        return rebuild_sparse, (self._indices(), self._values(), self._shape, self.is_coalesced())
    values = self.to_dense()
    array = values._plain_array()
    return rebuild_values, (array, self.layout, self.format, values._order())


def copy_with(tensor: Tensor, values: Tensor, memo: dict[Any, Any] | None = None) -> Tensor:
    """A leaf on `values` that is otherwise like `tensor`. With a `memo`, attributes are copied."""
    result = rebuild_tensor(type(tensor), values, tensor.requires_grad)
    attributes, slots = user_attributes(tensor), _user_slots(tensor)
    if memo is not None:
        memo[id(tensor)] = result
        attributes, slots = copy.deepcopy((attributes, slots), memo)
    vars(result).update(attributes)
    for name, value in slots.items():
        setattr(result, name, value)
    return result


@declare("method", pure=False, overridable=False)
@without_overrides
def __copy__(self: Tensor) -> Tensor:
    """Another tensor on the same memory, with the same attributes."""
    return copy_with(self, self.data)


@declare("method", pure=False)
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    """A copy of a leaf, with its gradient and its attributes."""
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only leaf tensors can be copied. Use detach().clone().")
    if self.layout is strided:  # tensors that share a storage get copies that share one
        owner = self._storage
        if id(owner) not in memo:
            memo[id(owner)] = (owner, whole_storage(self).clone())
        whole = memo[id(owner)][1]
        values = whole.view(self.dtype)._view(*self._geometry())
    else:
        values = self.detach().clone()
    result = copy_with(self, values, memo)
    if (grad := self._grad) is not None:
        result._grad = copy.deepcopy(grad if grad.is_leaf else grad.detach(), memo)
    return result
