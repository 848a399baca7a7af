"""Sums over the pixels of blocked data, and over the rows of a matrix."""

import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes
from minitorch.core.buffers import Blocked
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked


def sum_(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    return _scaled_sum(self, dim, keepdim, 1) if dtype is None else NotImplemented


def mean(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    count = math.prod([self._shape[d] for d in dim])
    return _scaled_sum(self, dim, keepdim, count) if dtype is None else NotImplemented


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
