"""`x[...]` and `x[...] = y`. Integers and slices make a view; tensors then index that view.

The gate replays a subscript that comes again. In a loop over positions none does, so this code
calls the primitives directly: their plans serve any position.
"""

import operator
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes, gate, keys
from minitorch.core.requests import WRITE_ONE
from minitorch.core.tensor import Tensor, from_array
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_array, tensor
from minitorch.ops.gathering import coordinates
from minitorch.ops.generated import functions as table

_SEQUENCES = list | tuple | range | deque | np.ndarray
_CONVERTED = bool | np.bool_ | _SEQUENCES
_NESTED = slice | _SEQUENCES | Tensor | type(None) | type(Ellipsis)
_select, _slice = table.SELECT_OP.call, table._SLICE_OP.call


def _normalise(item: Any) -> Any:
    """An int, an integer tensor or a mask, for what is no slice, None or Ellipsis."""
    if not isinstance(item, Tensor):
        if isinstance(item, np.integer):
            return int(item)
        if not isinstance(item, _CONVERTED):
            if not hasattr(item, "__index__"):
                raise IndexError(
                    "only integers, slices, ellipsis, None and integer or boolean tensors are "
                    f"valid indices (got {type(item).__name__})"
                )
            return operator.index(item)
        array = as_array(item)
        holds_positions = array.dtype.kind in "iu" and array.dtype != np.uint8
        is_empty = not array.size and array.dtype != bool  # NumPy reads [] as floats
        is_long = holds_positions or is_empty
        item = from_array(array.astype(np.int64, "C")) if is_long else tensor(array, device="cpu")
    dtype = item.dtype
    if dtype.is_inexact:
        raise IndexError(f"tensors used as indices must be long, int, byte or bool, not {dtype}")
    if item._key & keys.SPARSE:
        item = item.to_dense()
    if dtype is dtypes.bool_ or dtype is dtypes.uint8:
        return item.bool()
    return item if item._shape or item._wrapper else item.item()


def _is_tuple_in_disguise(index: list[Any]) -> bool:
    """PyTorch reads a short list that holds slices, sequences or tensors as a tuple."""
    return len(index) < 32 and any(type(x) is not int and isinstance(x, _NESTED) for x in index)


def _dims_taken(items: Sequence[Any]) -> int:
    count = 0
    for item in items:
        if type(item) is int or type(item) is slice:
            count += 1
        elif item is not None and item is not Ellipsis:
            item = _normalise(item)
            count += item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.bool_ else 1
    return count


def _sliced(view: Tensor, dim: int, item: slice) -> Tensor:
    if item.step is not None and item.step <= 0:
        raise ValueError(f"step must be greater than zero, not {item.step}. To reverse, use flip.")
    start, stop, step = item.indices(view._shape[dim])
    length = (stop - start - 1) // step + 1 if start < stop else 0
    return _slice(view, dim, start, length, step, WRITE_ONE)


def _resolve(self: Tensor, items: Any) -> tuple[Tensor, list[Tensor | None]]:
    """The view that the basic indices select, and the tensor indices into it."""
    if not isinstance(items, tuple):
        items = items if isinstance(items, list) and _is_tuple_in_disguise(items) else (items,)
    view, dim, seen = self, 0, 0
    indices: list[Tensor | None] = []
    for item in items:
        kind, seen = type(item), seen + 1
        if kind is not int and kind is not slice:
            if item is None:
                view, dim = view.unsqueeze(dim), dim + 1
                continue
            if item is Ellipsis:
                dim = max(dim, len(view._shape) - _dims_taken(items[seen:]))
                continue
            kind = type(item := _normalise(item))
            if kind is not int and not item._shape and item.dtype is dtypes.bool_:
                view, item = view.unsqueeze(dim), item.reshape(1)
        if dim >= len(view._shape):
            raise IndexError(f"too many indices for tensor of dimension {self.ndim}")
        if kind is int:
            view = _select(view, dim, item, WRITE_ONE)
        elif kind is slice:
            if item.start is not None or item.stop is not None or item.step is not None:
                view = _sliced(view, dim, item)
            dim += 1
        else:
            indices += [None] * (dim - len(indices))
            if item.dtype is dtypes.bool_:
                _check_mask(view, dim, item)
                indices += coordinates("index", item).unbind(1)
            else:
                indices.append(item)
            dim = len(indices)
    return view, indices


def _check_mask(view: Tensor, dim: int, mask: Tensor) -> None:
    if mask._shape != view._shape[dim : dim + len(mask._shape)]:
        raise IndexError(
            f"The shape of the mask {list(mask._shape)} does not match the shape of the "
            f"indexed tensor {list(view._shape)} from dimension {dim}"
        )


def _is_mask_of(self: Tensor, index: Any) -> bool:
    """Whether it is a plain mask over the leading dimensions, which can then be taken as one."""
    return (
        isinstance(index, Tensor)
        and index.dtype is dtypes.bool_
        and index._key & ~keys.CUDA == dtypes.bool_.key
        and index._shape == self._shape[: len(index._shape) or 1]
        and index.device is self.device
    )


def _fills(mask: Tensor, value: Any) -> bool:
    """Whether to write without counting the positions, which under vmap cannot be done."""
    is_scalar = isinstance(value, Tensor) and not value._shape
    return type(value) in arguments.NUMBERS or (is_scalar and mask._wrapper is not None)


def _rows_and_positions(self: Tensor, mask: Tensor, count: int) -> tuple[Tensor, list[Tensor]]:
    rows = self.reshape(mask.numel(), *self._shape[mask.ndim :])
    return rows, [table._nonzero(mask.reshape(-1), count).squeeze(1)]


@gate.replayed
def _masked(self: Tensor, mask: Tensor, count: int) -> Tensor:
    return table._index(*_rows_and_positions(self, mask, count))


@declare("method")
def __getitem__(self: Tensor, index: Any) -> Tensor:
    """Integers and slices give a view, and tensors and lists a copy of what they pick."""
    kind = type(index)
    if kind is np.int64:
        kind, index = int, int(index)
    if kind is int and self._shape:
        return _select(self, 0, index, WRITE_ONE)
    if kind is slice and self._shape:
        return _sliced(self, 0, index)
    if kind is not tuple and isinstance(index, Tensor):
        if index.dtype is dtypes.int64 and (index._shape or index._wrapper):
            return table._index(self, (index,))
        if index.dtype is dtypes.int64 and self._shape:
            return _select(self, 0, index.item(), WRITE_ONE)
        if _is_mask_of(self, index):
            mask = index.contiguous()
            return _masked(self, mask, int(mask.sum()))
    view, indices = _resolve(self, index)
    if indices:
        return table._index(view, indices)
    return self.expand(self._shape) if view is self else view


@declare("method")
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    """Write a tensor or a number to the elements that `index` picks."""
    if self._key & keys.META and writing.has_meta_mask(index):
        writing.write_somewhere(self, value)
        return
    if self._key & keys.LAYOUTS:  # it has no views to write through
        dense = self.to_dense(masked_grad=False)
        dense[index] = value
        self.copy_(dense)
        return
    indices: Sequence[Tensor | None]
    if type(index) is int and self._shape:
        view, indices = _select(self, 0, index, WRITE_ONE), ()
    elif type(index) is tuple or not _is_mask_of(self, index):
        view, indices = _resolve(self, index)
    elif _fills(index, value) and not self._spec.may_overlap:
        self.masked_fill_(index.view(index._shape + (1,) * (self.ndim - index.ndim)), value)
        return
    elif self.is_contiguous():
        view, indices = _rows_and_positions(self, index, index.sum().item())
    else:
        view, indices = _resolve(self, index)
    if not isinstance(value, Tensor) and arguments.is_number(value):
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
