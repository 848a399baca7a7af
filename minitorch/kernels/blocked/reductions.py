"""Reductions that leave blocked data blocked."""

import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes, steps
from minitorch.core.buffers import Blocked
from minitorch.core.requests import WRITE_ONE
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked


def sum_(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Any:
    return _scaled_sum(self, dim, keepdim, 1) if dtype is None else NotImplemented


def mean(self: Tensor, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None, *, op: Any) -> Any:
    if dtype is dtypes.float64:
        return _of_plain_copy(op, self, dim, keepdim, dtype)
    count = math.prod([self._shape[d] for d in dim])
    return _scaled_sum(self, dim, keepdim, count) if dtype is None else NotImplemented


def variance(
    self: Tensor, dim: Shape, keepdim: bool, freedom: float, root: bool, *, op: Any
) -> Any:
    return _of_plain_copy(op, self, dim, keepdim, freedom, root)


def norm(self: Tensor, dim: Shape, keepdim: bool, *, op: Any) -> Any:
    return _of_plain_copy(op, self, dim, keepdim)


def _of_plain_copy(op: Any, self: Tensor, *options: Any) -> Tensor:
    return op.compute(from_array(self._plain_values()), *options, WRITE_ONE)


def _scaled_sum(self: Tensor, dim: Shape, keepdim: bool, divisor: int) -> Any:
    shape, lanes = self._shape, self._blocked()
    spatial = tuple(range(2, len(shape)))
    if 0 in shape or not lanes or dim[-len(spatial) :] != spatial:
        return NotImplemented
    planes = buffers.new_tensor(shape[:2], dtypes.float32)
    steps.run(_native.steps.spatial_sum, shape[1:2], planes, lanes.values)
    with np.errstate(all="ignore"):
        sums = np.asarray(planes._plain_array().sum(dim[: -len(spatial)], np.float64)).astype(
            np.float32
        )
    if divisor != 1:
        sums /= divisor
    if keepdim:
        sums = sums.reshape([1 if d in dim else size for d, size in enumerate(shape)])
    if not (keepdim and 1 not in dim):
        return from_array(sums)
    result = Blocked(sums.shape)
    buffers.pack(sums, result)
    return from_blocked(result)
