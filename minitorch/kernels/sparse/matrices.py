"""Products with a sparse matrix, on SciPy's loops."""

from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import blas, buffers, steps
from minitorch.core.buffers import FLOAT32, Coo
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.sparse import coo, structure


def matmul(self: Tensor, mat2: Tensor) -> Any:
    if self.ndim != 2 or mat2.ndim != 2:
        return NotImplemented
    if self.is_sparse and mat2.is_sparse:
        return _sparse_by_sparse(self, mat2)
    if self.is_sparse:
        product = _sparse_by_dense(self, mat2._plain_array())
    else:
        product = _sparse_by_dense(structure.transpose(mat2, 0, 1), self._plain_array().T).T
    return from_array(coo.cast(product, self.dtype.numpy))


def outer_sum(self: Tensor, other: Tensor) -> Any:
    if self.ndim != 2:
        return NotImplemented
    flipped = (
        structure.transpose(self, 0, 1) if self.is_sparse else from_array(self._plain_array().T)
    )
    return matmul(flipped, other)


@np.errstate(all="ignore")
def _sparse_by_dense(sparse: Tensor, dense: np.ndarray) -> np.ndarray:
    dtype = coo.working_dtype(sparse.dtype)
    indices, values, _ = coo.with_sparse_dim(sparse, max(len(coo.parts(sparse).indices), 1))
    values, dense = coo.cast(values, dtype), coo.cast(dense, dtype)
    if len(indices) == 2:
        return blas.scipy("sparse").coo_array((values, tuple(indices)), sparse._shape) @ dense
    result = np.zeros((sparse._shape[0], dense.shape[1]), dtype)
    coo.add_rows(result, indices[0], _product(values, dense))
    return result


def _sparse_by_sparse(a: Tensor, b: Tensor) -> Tensor:
    """It has an entry wherever two of theirs meet, even if its terms cancel."""
    (rows, inner_a), values_a, _ = coo.with_sparse_dim(a, 2)
    (inner_b, columns), values_b, _ = coo.with_sparse_dim(b, 2)
    # SciPy keeps a number for each row, so those that are in use are numbered anew.
    (used_rows, rows), (used_columns, columns), (used_inner, inner) = (
        np.unique(x, return_inverse=True) for x in (rows, columns, np.r_[inner_a, inner_b])
    )
    height, depth, width = len(used_rows), len(used_inner), len(used_columns)
    csr_array, dtype = blas.scipy("sparse").csr_array, coo.working_dtype(a.dtype)

    def product(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = csr_array((left, (rows, inner[: len(rows)])), (height, depth)) @ csr_array(
            (right, (inner[len(rows) :], columns)), (depth, width)
        )
        result.sort_indices()
        lines = np.arange(height).repeat(np.diff(result.indptr))
        return lines * width + result.indices, result.data

    places = product(np.ones(len(rows), bool), np.ones(len(columns), bool))[0]
    values = coo.rows_at(*product(coo.cast(values_a, dtype), coo.cast(values_b, dtype)), places)
    indices = np.array([used_rows[places // max(width, 1)], used_columns[places % max(width, 1)]])
    entries = Coo(indices, coo.cast(values, a.dtype.numpy), True)
    return coo.from_parts(entries, (a._shape[0], b._shape[1]))


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype != FLOAT32:
        return a @ b
    result = buffers.empty((len(a), b.shape[1]))
    steps.run(_product_step, (), *map(from_array, (a, b, result)))
    return result


def _product_step(a: Any, b: Any, result: Any) -> Any:
    return _native.steps.multiply(a, b, None, result, False)
