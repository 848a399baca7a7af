"""Products of a sparse matrix and a dense one."""

from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers
from minitorch.core.buffers import FLOAT32
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.sparse import coo, structure

# The most elements of the dense operand that are gathered at once.
CHUNK = 1 << 18


def matmul(self: Tensor, mat2: Tensor) -> Any:
    if self.is_sparse == mat2.is_sparse or self.ndim != 2 or mat2.ndim != 2:
        return NotImplemented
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
    result = np.zeros((sparse._shape[0], dense.shape[1]), dtype)
    if len(indices) == 1:
        coo.add_rows(result, indices[0], _product(values, dense))
        return result
    step = max(CHUNK // max(dense.shape[1], 1), 1)
    for start in range(0, len(values), step):
        rows, columns = indices[:, start : start + step]
        coo.add_rows(result, rows, values[start : start + step, None] * dense.take(columns, 0))
    return result


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype != FLOAT32:
        return a @ b
    result = buffers.empty((len(a), b.shape[1]))
    _native.matmul.multiply(a, b, None, (result, False))
    return result
