"""Building sparse tensors, taking them apart, and copying them."""

from typing import Any

import numpy as np

from minitorch.core import dtypes, layouts
from minitorch.core.buffers import Coo
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.sparse import coo


def coalesce(self: Tensor) -> Tensor:
    rows, values = coo.coalesced(self, coo.working_dtype(self.dtype))
    return coo.from_rows(rows, coo.cast(values, self.dtype.numpy), self._shape)


def values(self: Tensor) -> Tensor:
    result = from_array(coo.parts(self).values)
    result._version_counter = self._version_counter  # a write to either counts as a write to both
    return result


def entries(self: Tensor, indices: Tensor) -> Tensor:
    positions, dtype = indices._plain_array(), coo.working_dtype(self.dtype)
    if len(positions) < len(coo.parts(self).indices):
        return from_array(coo.densified(self)._plain_array()[tuple(positions)])
    self = coo.from_parts(coo.with_sparse_dim(self, len(positions)), self._shape)
    found = coo.rows_at(*coo.coalesced(self, dtype), coo.row_numbers(positions, self._shape).copy())
    return from_array(coo.cast(found, self.dtype.numpy))


def to_sparse(self: Tensor, sparse_dim: int) -> Any:
    if sparse_dim < len(coo.parts(self).indices):
        return NotImplemented
    indices, values, is_coalesced = coo.with_sparse_dim(self, sparse_dim)
    return coo.from_parts(Coo(indices, values.copy(), is_coalesced), self._shape)


def to_dense(self: Tensor) -> Tensor:
    return coo.densified(self)


def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Tensor:
    return to_copy(self, self.dtype, memory_format)


def to_copy(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    source = self if coo.converts_by_entry(self, dtype) else coalesce(self)
    indices, values, is_coalesced = coo.parts(source)
    copy = Coo(indices.copy(), copying.copied(values, dtype.numpy), is_coalesced)
    return coo.from_parts(copy, self._shape)


def empty_like(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    indices, values, _ = coo.parts(self)
    return coo.from_parts(
        Coo(indices[:, :0].copy(), values[:0].astype(dtype.numpy), True), self._shape
    )


def zero_(self: Tensor) -> None:
    replace(self, coo.parts(empty_like(self, self.dtype, None)))


def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> None:
    if not self.is_sparse:
        copying.assign(self, coo.densified(src))
    elif src.is_sparse and src._shape == self._shape:
        replace(self, coo.parts(to_copy(src, self.dtype, None)))
    else:
        dense = np.broadcast_to(
            coo.cast(coo.densified(src)._plain_values(), self.dtype.numpy), self._shape
        )
        replace(self, coo.sparsified(dense, len(coo.parts(self).indices)))


def replace(self: Tensor, entries: Coo) -> None:
    self._storage.hold(entries)


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    low, high = sorted((dim0, dim1))
    indices, values, is_coalesced = coo.parts(clone(self, None))
    order = list(range(self.ndim))
    if low != high:
        order[low], order[high] = high, low
    if low >= len(indices) and low != high:
        offset = 1 - len(indices)
        values = np.ascontiguousarray(values.swapaxes(low + offset, high + offset))
    elif low != high:
        indices, values, _ = coo.with_sparse_dim(self, max(high + 1, len(indices)))
        indices, values, is_coalesced = indices[order[: len(indices)]], values.copy(), False
    return coo.from_parts(Coo(indices, values, is_coalesced), tuple(self._shape[d] for d in order))


@np.errstate(all="ignore")
def sum_(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    """Dense if no sparse dimension remains."""
    indices, values, _ = coo.parts(coalesce(self) if self.dtype is dtypes.bool_ else self)
    dtype = dtype or (self.dtype if self.dtype.is_floating_point else dtypes.int64)
    sparse_dim = len(indices)
    shape = tuple(
        1 if d in dim else n for d, n in enumerate(self._shape) if keepdim or d not in dim
    )
    kept = [d for d in range(sparse_dim) if d not in dim]
    axes = tuple(d - sparse_dim + 1 for d in dim if d >= sparse_dim)
    wide = np.float64 if dtype.is_floating_point else np.int64
    if not kept:
        return from_array(
            np.asarray(values.sum((0, *axes), wide)).astype(dtype.numpy).reshape(shape)
        )
    if keepdim:
        indices = indices * np.isin(range(sparse_dim), kept)[:, None]
    sums = Coo(
        indices if keepdim else indices[kept], values.sum(axes, wide, keepdims=keepdim), False
    )
    return to_copy(coalesce(coo.from_parts(sums, shape)), dtype, None)
