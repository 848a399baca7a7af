"""Reductions over `dim`, a sorted tuple, and scans along one dimension."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes, keys
from minitorch.core.shapes import Shape


def _array(values: Any) -> np.ndarray:
    """NumPy reduces to a scalar, where CuPy gives a 0-d array."""
    return np.asarray(values) if isinstance(values, np.generic) else values


def _accumulated(
    fold: Callable[..., Any], self: np.ndarray, dtype: dtypes.dtype | None, **options: Any
) -> np.ndarray:
    """Integers accumulate as int64. Floats do as float64, for NumPy adds them one by one."""
    if dtype is None:
        dtype = dtypes.FROM_NUMPY[self.dtype] if self.dtype.kind == "f" else dtypes.int64
    else:
        self = self.astype(dtype.numpy, copy=False)
        self = self.astype(np.float32) if dtype.key & keys.HALF else self
    wide = np.float64 if dtype.is_floating_point else np.int64
    return _array(fold(self, dtype=wide, **options)).astype(dtype.numpy, copy=False)


def _adds_pairwise(self: np.ndarray, dim: Shape) -> bool:
    """NumPy's sum along contiguous memory is accurate as it is."""
    is_tail = self.flags.c_contiguous and dim[:1] == (self.ndim - len(dim),)
    return is_tail and self.dtype.kind == "f"


def sum_(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    if dtype is None and _adds_pairwise(self, dim):
        return self.sum(dim, keepdims=keepdim)
    return _accumulated(np.add.reduce, self, dtype, axis=dim, keepdims=keepdim)


def mean(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    count = math.prod([self.shape[d] for d in dim])
    if dtype is None:
        return sum_(self, dim, keepdim, None) / count
    return _accumulated(lambda x, dtype: x.sum(dim, dtype, keepdims=keepdim) / count, self, dtype)


def prod(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    return _accumulated(np.multiply.reduce, self, dtype, axis=dim, keepdims=keepdim)


def joint_norm(tensors: Sequence[np.ndarray]) -> np.ndarray:
    matrices = [array.reshape(len(array) if array.ndim > 1 else 1, -1) for array in tensors]
    squares = sum(np.einsum("ij,ij->i", rows, rows).sum(dtype=np.float64) for rows in matrices)
    return _array(np.sqrt(squares)).astype(tensors[0].dtype)


def cumsum(self: np.ndarray, dim: int, dtype: dtypes.dtype | None) -> np.ndarray:
    return _accumulated(np.cumsum, np.atleast_1d(self), dtype, axis=dim).reshape(self.shape)


def cumprod(self: np.ndarray, dim: int, dtype: dtypes.dtype | None) -> np.ndarray:
    return _accumulated(np.cumprod, np.atleast_1d(self), dtype, axis=dim).reshape(self.shape)


def amax(self: np.ndarray, dim: Shape, keepdim: bool) -> np.ndarray:
    return self.max(dim, keepdims=keepdim)


def amin(self: np.ndarray, dim: Shape, keepdim: bool) -> np.ndarray:
    return self.min(dim, keepdims=keepdim)


def max_(self: np.ndarray) -> np.ndarray:
    return self.max()


def min_(self: np.ndarray) -> np.ndarray:
    return self.min()


def argmax(self: np.ndarray, dim: int | None, keepdim: bool) -> np.ndarray:
    return np.argmax(self, dim if self.ndim else None, keepdims=keepdim)


def argmin(self: np.ndarray, dim: int | None, keepdim: bool) -> np.ndarray:
    return np.argmin(self, dim if self.ndim else None, keepdims=keepdim)


def max_along(self: np.ndarray, dim: int, keepdim: bool) -> tuple[np.ndarray, np.ndarray]:
    return amax(self, (dim,)[: self.ndim], keepdim), argmax(self, dim, keepdim)


def min_along(self: np.ndarray, dim: int, keepdim: bool) -> tuple[np.ndarray, np.ndarray]:
    return amin(self, (dim,)[: self.ndim], keepdim), argmin(self, dim, keepdim)


def _truth_dtype(self: np.ndarray) -> type:
    return np.uint8 if self.dtype == np.uint8 else np.bool_  # as in PyTorch


def all_(self: np.ndarray, dim: Shape, keepdim: bool) -> np.ndarray:
    return _array(self.all(dim, keepdims=keepdim)).astype(_truth_dtype(self), copy=False)


def any_(self: np.ndarray, dim: Shape, keepdim: bool) -> np.ndarray:
    return _array(self.any(dim, keepdims=keepdim)).astype(_truth_dtype(self), copy=False)


def _below_peak(self: np.ndarray, axis: Shape) -> np.ndarray:
    return self - self.max(axis, keepdims=True) if self.size else self


def softmax(self: np.ndarray, dim: int) -> np.ndarray:
    axis = (dim,)[: self.ndim]
    powers = np.exp(_below_peak(self, axis))
    return powers / sum_(_array(powers), axis, True, None)


def log_softmax(self: np.ndarray, dim: int) -> np.ndarray:
    axis = (dim,)[: self.ndim]
    shifted = _below_peak(self, axis)
    return shifted - np.log(sum_(_array(np.exp(shifted)), axis, True, None))
