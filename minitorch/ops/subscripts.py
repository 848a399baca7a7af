"""`x[...]` and `x[...] = y`. Integers and slices make a view; tensors then index that view."""

import operator
from collections import deque
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_array, tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.shape import sliced

_SEQUENCES = list | tuple | range | deque | np.ndarray
_CONVERTED = bool | np.bool_ | _SEQUENCES


def _normalise(item: Any) -> Any:
    """An int, a slice, None, Ellipsis, an int64 tensor or a mask."""
    if type(item) in (int, slice) or item is None or item is Ellipsis:
        return item
    if isinstance(item, _CONVERTED):
        array = as_array(item)
        is_wide_unsigned = array.dtype.kind == "u" and array.itemsize > 1
        is_empty = not array.size and array.dtype != bool  # NumPy reads [] as floats
        array = array.astype(np.int64) if is_wide_unsigned or is_empty else array
        item = tensor(array, device="cpu")
    if not isinstance(item, Tensor):
        if not hasattr(item, "__index__"):
            raise IndexError(
                "only integers, slices, ellipsis, None and integer or boolean tensors are valid "
                f"indices (got {type(item).__name__})"
            )
        return operator.index(item)
    if item.dtype.is_floating_point:
        raise IndexError(
            f"tensors used as indices must be long, int, byte or bool, not {item.dtype}"
        )
    if item.is_sparse:
        item = item.to_dense()
    if item.dtype in (dtypes.bool_, dtypes.uint8):
        return item.bool()
    return item.long() if item._shape else item.item()


def _is_tuple_in_disguise(index: list[Any]) -> bool:
    """PyTorch reads a short list that holds slices, sequences or tensors as a tuple."""
    kinds = slice | _SEQUENCES | Tensor | type(None) | type(Ellipsis)
    return len(index) < 32 and any(isinstance(item, kinds) for item in index)


def _dims_taken(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item.dtype is dtypes.bool_ else 1
    return item is not None and item is not Ellipsis


def _sliced(view: Tensor, dim: int, item: slice) -> Tensor:
    if item.step is not None and item.step <= 0:
        raise ValueError(f"step must be greater than zero, not {item.step}. To reverse, use flip.")
    return sliced(view, dim, item)


def _resolve(self: Tensor, index: Any) -> tuple[Tensor, list[Tensor | None]]:
    """The view that the basic indices select, and the tensor indices into it."""
    is_tuple = isinstance(index, tuple) or (
        isinstance(index, list) and _is_tuple_in_disguise(index)
    )
    items = [_normalise(item) for item in (index if is_tuple else (index,))]
    spare = len(self._shape) - sum(map(_dims_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices for tensor of dimension {self.ndim}")
    view, dim = self, 0
    indices: dict[int, Tensor] = {}
    for item in items:
        if type(item) is int:
            view = table.select(view, dim, item)
        elif type(item) is slice:
            is_whole = item.start is None and item.stop is None and item.step is None
            view, dim = view if is_whole else _sliced(view, dim, item), dim + 1
        elif item is None:
            view, dim = view.unsqueeze(dim), dim + 1
        elif item is Ellipsis:
            dim, spare = dim + spare, 0
        elif item.dtype is dtypes.int64:
            indices[dim], dim = item, dim + 1
        else:
            if not item._shape:
                view, item = view.unsqueeze(dim), item.reshape(1)
            if item._shape != view._shape[dim : dim + item.ndim]:
                raise IndexError(
                    f"The shape of the mask {list(item._shape)} does not match the shape of the "
                    f"indexed tensor {list(view._shape)} from dimension {dim}"
                )
            for positions in table._nonzero(item).unbind(1):
                indices[dim], dim = positions, dim + 1
    return view, [indices.get(dim) for dim in range(max(indices, default=-1) + 1)]


@declare("method")
def __getitem__(self: Tensor, index: Any) -> Tensor:
    """Integers and slices give a view, and tensors and lists a copy of what they pick."""
    if type(index) is int:
        return table.select(self, 0, index)
    if type(index) is slice and self._shape:
        return _sliced(self, 0, index)
    if isinstance(index, Tensor) and index.dtype is dtypes.bool_ and index._shape == self._shape:
        self, index = self.reshape(-1), index.reshape(-1)  # one vector of positions, not several
    view, indices = _resolve(self, index)
    if indices:
        return table._index(view, indices)
    return self.expand(self._shape) if view is self else view


@declare("method")
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    """Write a tensor or a number to the elements that `index` picks."""
    if self.device is devices.meta and writing.has_meta_mask(index):
        writing.write_somewhere(self, value)
        return
    if self.is_opaque or self.is_sparse:  # it has no views to write through
        dense = self.to_dense(masked_grad=False)
        dense[index] = value
        self.copy_(dense)
        return
    view, indices = _resolve(self, index)
    if arguments.is_number(value) and not isinstance(value, Tensor):
        if not indices:
            view.fill_(value)
            return
        value = self.new_full((), value)
    elif not isinstance(value, Tensor):
        raise TypeError(
            f"can't assign a {type(value).__name__} to a tensor. Convert it with tensor()."
        )
    while not indices and value.ndim > view.ndim and value._shape[0] == 1:
        value = value.squeeze(0)
    if not indices:
        view.copy_(value)
    elif value.dtype is self.dtype or value.numel() == 1:
        table._index_put_(view, indices, value.to(self.dtype), False)
    else:
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {self.dtype} for the "
            f"destination and {value.dtype} for the source."
        )


@declare("method", pure=False)
def __contains__(self: Tensor, element: Any) -> bool:
    """Whether any element is equal to `element`."""
    if not isinstance(element, Tensor) and not arguments.is_number(element):
        raise RuntimeError(f"in: expected a tensor or a number, but got {type(element).__name__}")
    return bool((self == element).any())
