"""What the sparse kernels share. A row is all that lies under one sparse index."""

import math

import numpy as np

from minitorch import _native
from minitorch.core import buffers, devices, dtypes, keys, layouts
from minitorch.core.buffers import FLOAT32, Coo
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor, from_array, from_storage
from minitorch.kernels import copying


def parts(tensor: Tensor) -> Coo:
    buffer = tensor._storage.buffer
    assert isinstance(buffer, Coo)
    return buffer


def from_parts(coo: Coo, shape: Shape, device: devices.device = devices.cpu) -> Tensor:
    dtype = dtypes.FROM_NUMPY[coo.values.dtype]
    spec = Spec(shape, (0,) * len(shape), dtype, device, layouts.sparse_coo)
    return from_storage(spec, Storage(coo))


def working_dtype(dtype: dtypes.dtype) -> np.dtype:
    """16-bit floats add up in float32."""
    return FLOAT32 if dtype.key & keys.HALF else dtype.numpy


def converts_by_entry(tensor: Tensor, dtype: dtypes.dtype) -> bool:
    """If not, repeated entries must be added up before they are truncated."""
    return dtype.is_floating_point or dtype is tensor.dtype


def cast(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Contiguous, in `dtype`, and copied only if it must be."""
    is_ready = array.dtype == dtype and array.flags.c_contiguous
    return array if is_ready else copying.copied(array, dtype)


def row_numbers(indices: np.ndarray, shape: Shape) -> np.ndarray:
    if len(indices) == 1 or not indices.size:
        return np.ascontiguousarray(indices[0]) if len(indices) else np.zeros(indices.shape[1], int)
    return np.ravel_multi_index(tuple(indices), shape[: len(indices)])


def indices_of(rows: np.ndarray, sparse_shape: Shape) -> np.ndarray:
    if len(sparse_shape) < 2 or not len(rows):
        return np.repeat(rows[None], len(sparse_shape), 0)
    return np.array(np.unravel_index(rows, sparse_shape))


def as_table(array: np.ndarray, sparse_dim: int = 1) -> np.ndarray:
    """A contiguous array as (rows, width)."""
    return array.reshape(math.prod(array.shape[:sparse_dim]), math.prod(array.shape[sparse_dim:]))


@np.errstate(all="ignore")
def add_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """table[rows] += values, for each time that a row appears. All are contiguous."""
    if table.dtype == FLOAT32:
        _native.rows.scatter_add(table, rows, as_table(values), 1.0)
    else:
        np.add.at(table, rows, as_table(values))


def coalesced(tensor: Tensor, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The distinct row numbers in rising order, and each one's sum in `dtype`."""
    coo = parts(tensor)
    rows, values = row_numbers(coo.indices, tensor._shape), cast(coo.values, dtype)
    if coo.coalesced:
        return rows, values
    if dtype == FLOAT32:
        size = math.prod(tensor._shape[: len(coo.indices)])
        distinct, sums = buffers.empty(rows.shape, rows.dtype), buffers.empty(values.shape)
        count = _native.rows.coalesce(size, rows, as_table(values), distinct, as_table(sums))
        return distinct[:count], sums[:count]
    distinct, positions = np.unique(rows, return_inverse=True)
    sums = np.zeros((len(distinct), *values.shape[1:]), dtype)
    add_rows(as_table(sums), positions, values)
    return distinct, sums


def from_rows(rows: np.ndarray, values: np.ndarray, shape: Shape) -> Tensor:
    """The inverse of `coalesced`."""
    sparse_shape = shape[: len(shape) - values.ndim + 1]
    return from_parts(Coo(indices_of(rows, sparse_shape), values, True), shape)


def rows_at(rows: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Of coalesced rows, those `wanted`. One that is absent is zeros."""
    if rows is wanted:
        return values
    result = np.zeros((len(wanted), *values.shape[1:]), values.dtype)
    if len(rows):
        positions = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
        present = rows[positions] == wanted
        result[present] = values[positions[present]]
    return result


def densified(tensor: Tensor) -> Tensor:
    """A strided tensor as it is, and a sparse one with its zeros written out."""
    if not tensor.is_sparse:
        return tensor
    coo, dtype = parts(tensor), working_dtype(tensor.dtype)
    dense = buffers.empty(tensor._shape, dtype)
    dense.fill(0)
    rows = row_numbers(coo.indices, tensor._shape)
    add_rows(as_table(dense, len(coo.indices)), rows, cast(coo.values, dtype))
    return from_array(cast(dense, tensor.dtype.numpy))


def sparsified(dense: np.ndarray, sparse_dim: int) -> Coo:
    """The rows that are not all zero."""
    indices = np.argwhere((dense != 0).any(tuple(range(sparse_dim, dense.ndim)))).T.copy()
    values = dense[tuple(indices)] if sparse_dim else dense[None][: indices.shape[1]].copy()
    return Coo(indices, np.ascontiguousarray(values), True)


def with_sparse_dim(tensor: Tensor, sparse_dim: int) -> Coo:
    """The same entries, with more of their dimensions indexed."""
    indices, values, is_coalesced = parts(tensor)
    moved = tensor._shape[len(indices) : sparse_dim]
    inner = np.indices(moved).reshape(len(moved), math.prod(moved))
    indices = np.concatenate([indices.repeat(inner.shape[1], 1), np.tile(inner, len(values))])
    return Coo(indices, values.reshape(indices.shape[1], *tensor._shape[sparse_dim:]), is_coalesced)
