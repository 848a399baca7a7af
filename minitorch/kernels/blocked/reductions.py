"""Sums over the rows of a matrix, and reductions that leave blocked data blocked."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes
from minitorch.core.buffers import Blocked
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels.strided import reductions as strided


def sum_(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    return _scaled_sum(self, dim, keepdim, 1) if dtype is None else NotImplemented


def mean(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    if dtype is dtypes.float64:
        return _of_plain_copy(strided.mean, self, dim, keepdim, dtype)
    count = math.prod([self._shape[d] for d in dim])
    return _scaled_sum(self, dim, keepdim, count) if dtype is None else NotImplemented


def variance(self: Tensor, dim: Shape, freedom: float, root: bool) -> Any:
    return _of_plain_copy(strided.variance, self, dim, freedom, root)


def norm(self: Tensor, dim: Shape) -> Any:
    return _of_plain_copy(strided.norm, self, dim)


def _of_plain_copy(kernel: Callable[..., np.ndarray], self: Tensor, *options: Any) -> Any:
    if not self._blocked():
        return NotImplemented
    with np.errstate(all="ignore"):
        return from_array(np.array(kernel(self._peek(), *options), order="C"))


def _scaled_sum(self: Tensor, dim: Shape, keepdim: bool, divisor: int) -> Any:
    shape, lanes = self._shape, self._blocked()
    spatial = tuple(range(2, len(shape)))
    if 0 in shape or (not lanes and len(dim) == len(shape)):
        return NotImplemented
    if lanes and dim[-len(spatial) :] == spatial:
        sums = buffers.empty(shape[:2])
        _native.normalization.spatial_sum(lanes.array, (sums, False))
        with np.errstate(all="ignore"):
            sums = np.asarray(sums.sum(dim[: -len(spatial)], np.float64)).astype(np.float32)
    elif not lanes and 0 < len(dim) == dim[-1] + 1 < len(shape) and self.is_contiguous():
        sums = buffers.empty(shape[len(dim) :])
        _native.matmul.column_sums(self._look().reshape(-1, sums.size), (sums.reshape(-1), False))
    else:
        return NotImplemented

    if divisor != 1:
        sums /= divisor
    if keepdim:
        sums = sums.reshape([1 if d in dim else size for d, size in enumerate(shape)])
    if not (keepdim and lanes and 1 not in dim):
        return from_array(sums)
    result = Blocked(sums.shape)
    buffers.pack(sums, result)
    return from_blocked(result)
