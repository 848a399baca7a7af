"""Picking, joining and reshaping the entries of sparse tensors. Their zeros are never written."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import shapes
from minitorch.core.buffers import Coo
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds
from minitorch.kernels.sparse import coo, structure
from minitorch.rules import indexing, views


def _result(indices: Any, values: np.ndarray, is_coalesced: bool, shape: Shape) -> Tensor:
    """With memory of its own, and dense if no indexed dimension remains."""
    indices = np.array(indices, np.int64, order="C").reshape(len(indices), len(values))
    result = coo.from_parts(Coo(indices, values.copy(), is_coalesced), shape)
    return result if len(indices) else coo.densified(result)


def _indexed_through(self: Tensor, dim: int) -> Coo:
    """The entries, with at least the dimensions up to `dim` among the indexed ones."""
    entries = coo.parts(self)
    return entries if dim < len(entries.indices) else coo.with_sparse_dim(self, dim + 1)


def _within(self: Tensor, dim: int, wanted: range) -> Coo:
    """The entries at these positions along `dim`, which then count from 0."""
    indices, values, is_coalesced = coo.parts(self)
    if dim >= len(indices):
        return Coo(indices, values.take(wanted, dim - len(indices) + 1), is_coalesced)
    if is_coalesced and dim == 0:  # so that a loop over rows does not read all entries each time
        first, end = indices[0].searchsorted([wanted.start, wanted.stop])
        indices, values = indices[:, first:end], values[first:end]
    positions, rest = np.divmod(indices[dim] - wanted.start, wanted.step)
    kept = (rest == 0) & (positions >= 0) & (positions < len(wanted))
    indices = indices[:, kept]
    indices[dim] = positions[kept]
    return Coo(indices, values[kept], is_coalesced)


def slice_(self: Tensor, dim: int, start: int, length: int, step: int) -> Tensor:
    shape = views.slice_(self._spec, dim, start, length, step).spec.shape
    return _result(*_within(self, dim, range(start, start + length * step, step)), shape)


def select(self: Tensor, dim: int, index: int) -> Tensor:
    shape = views.select(self._spec, dim, index).spec.shape
    index %= self._shape[dim]
    indices, values, is_coalesced = _within(self, dim, range(index, index + 1))
    if dim < len(indices):
        return _result(np.delete(indices, dim, 0), values, is_coalesced, shape)
    return _result(indices, values.squeeze(dim - len(indices) + 1), is_coalesced, shape)


def _positions(index: Tensor, size: int, dim: int, caller: str) -> np.ndarray:
    index = coo.densified(index)
    bounds.require_within(index, -size if caller in bounds.WRAPPING else 0, size - 1, caller, dim)
    return index._plain_array().astype(np.int64) % max(size, 1)


def _matches(wanted: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where in each of the two lies every pair of equal numbers."""
    order = present.argsort(kind="stable")
    first, end = (present[order].searchsorted(wanted, side) for side in ("left", "right"))
    counts = end - first
    picks = np.arange(len(wanted)).repeat(counts)
    return picks, order[np.arange(len(picks)) + (end - counts.cumsum())[picks]]


def index(self: Tensor, indices: Sequence[Tensor | None], caller: str) -> Any:
    """Dense if several indices name single rows, as in `matrix[rows, columns]`."""
    if not self.is_sparse:
        return NotImplemented
    shape = indexing.index(self._spec, [x if x is None else x._spec for x in indices], caller).shape
    given = {
        dim: _positions(x, self._shape[dim], dim, caller)
        for dim, x in enumerate(indices)
        if x is not None
    }
    dims, grids = list(given), np.broadcast_arrays(*given.values())
    own, values, is_coalesced = coo.parts(self)
    if len(dims) == 1 and dims[0] >= len(own):
        return _result(own, values.take(grids[0], dims[0] - len(own) + 1), is_coalesced, shape)
    own, values, _ = _indexed_through(self, dims[-1])
    sizes = tuple(self._shape[dim] for dim in dims)
    wanted = coo.row_numbers(np.array([grid.ravel() for grid in grids]), sizes)
    picks, entries = _matches(wanted, coo.row_numbers(own[dims], sizes))
    rest, place = np.delete(own, dims, 0)[:, entries], indexing.place_of_indices(dims)
    picked = [*rest[:place], *coo.indices_of(picks, grids[0].shape), *rest[place:]]
    result = _result(picked, values[entries], False, shape)
    return coo.densified(result) if len(dims) > 1 and not len(rest) else result


def cat(tensors: Sequence[Tensor], dim: int) -> Any:
    if not all(tensor.is_sparse for tensor in tensors):
        return NotImplemented
    count = max(len(coo.parts(tensor).indices) for tensor in tensors)
    *starts, total = itertools.accumulate([tensor._shape[dim] for tensor in tensors], initial=0)
    shape = (*tensors[0]._shape[:dim], total, *tensors[0]._shape[dim + 1 :])
    parts = [coo.with_sparse_dim(tensor, count) for tensor in tensors]
    indices = np.concatenate([part.indices for part in parts], 1)
    values = np.zeros((indices.shape[1], *shape[count:]), parts[0].values.dtype)
    first = 0
    for part, start in zip(parts, starts, strict=True):
        stretch = slice(first, first := first + len(part.values))
        if dim < count:
            indices[dim, stretch] += start
            values[stretch] = part.values
        else:  # each row gets zeros where the other tensors lie
            source = part.values.swapaxes(1, dim - count + 1)
            target = values[stretch].swapaxes(1, dim - count + 1)
            target[:, start : start + source.shape[1]] = source
    is_coalesced = dim == 0 < count and all(part.coalesced for part in parts)
    return coo.from_parts(Coo(indices, values, is_coalesced), shape)


def stack(tensors: Sequence[Tensor], dim: int) -> Any:
    if not all(tensor.is_sparse for tensor in tensors):
        return NotImplemented
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)


def reshape(self: Tensor, shape: Shape) -> Tensor:
    """As many of the dense dimensions stay dense as the new shape allows."""
    shape = shapes.infer_size("reshape", shape, self.numel())
    if not self.numel():
        return _result([[]] * len(shape), np.empty(0, self.dtype.numpy), True, shape)
    counts = {math.prod(shape[:count]): count for count in range(len(shape) + 1)}
    old = len(coo.parts(self).indices)
    while math.prod(self._shape[:old]) not in counts:
        old += 1
    indices, values, is_coalesced = coo.with_sparse_dim(self, old)
    new = counts[math.prod(self._shape[:old])]
    indices = coo.indices_of(coo.row_numbers(indices, self._shape), shape[:new])
    return _result(indices, values.reshape(len(values), *shape[new:]), is_coalesced, shape)


def unsqueeze(self: Tensor, dim: int) -> Tensor:
    shape, dim = views.unsqueeze(self._spec, dim).spec.shape, dim % (self.ndim + 1)
    indices, values, is_coalesced = coo.parts(self)
    if dim <= len(indices):
        return _result(np.insert(indices, dim, 0, 0), values, is_coalesced, shape)
    return _result(indices, np.expand_dims(values, dim - len(indices) + 1), is_coalesced, shape)


def squeeze(self: Tensor, dim: Shape) -> Tensor:
    return reshape(self, views.squeeze(self._spec, dim).spec.shape)


def permute(self: Tensor, dims: Shape) -> Tensor:
    shape = views.permute(self._spec, dims).spec.shape
    order = [dim % self.ndim for dim in dims]
    count = len(coo.parts(self).indices)
    while max(order[:count], default=-1) >= count:
        count += 1
    indices, values, _ = coo.with_sparse_dim(self, count)
    values = values.transpose(0, *[dim - count + 1 for dim in order[count:]])
    return _result(indices[order[:count]], values, False, shape)


def expand(self: Tensor, size: Shape) -> Any:
    is_same = views.expand(self._spec, size).spec.shape == self._shape  # as for `x[:, :]`
    return structure.clone(self, None) if is_same else NotImplemented
