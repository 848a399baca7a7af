"""Reductions over `dim`, a sorted tuple, and scans along one dimension."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core import dtypes, keys
from minitorch.core.shapes import Shape

# How many numbers are added one by one, before their sums are added in the same way.
_STRETCH = 32


def _array(values: Any) -> np.ndarray:
    """NumPy reduces to a scalar, where CuPy gives a 0-d array."""
    return np.asarray(values) if isinstance(values, np.generic) else values


def _accumulated(
    fold: Callable[..., Any], self: np.ndarray, dtype: dtypes.dtype | None, **options: Any
) -> np.ndarray:
    """Integers accumulate as int64. Floats do as float64, for NumPy adds them one by one."""
    if dtype is None:
        dtype = dtypes.FROM_NUMPY[self.dtype] if self.dtype.kind in "fc" else dtypes.int64
    else:
        if not (dtype is dtypes.float64 and self.dtype == np.float32):  # the fold widens those
            self = self.astype(dtype.numpy, copy=False)
        self = self.astype(np.float32) if dtype.key & keys.HALF else self
    wide = np.complex128 if dtype.is_complex else np.float64 if dtype.is_inexact else np.int64
    return _array(fold(self, dtype=wide, **options)).astype(dtype.numpy, copy=False)


def _adds_pairwise(self: np.ndarray, dim: Shape) -> bool:
    """NumPy's sum along contiguous memory is accurate as it is."""
    is_tail = self.flags.c_contiguous and dim[:1] == (self.ndim - len(dim),)
    return is_tail and self.dtype.kind in "fc"


def _in_stretches(values: np.ndarray, axis: int) -> np.ndarray:
    """The sum along `axis`, which is kept, with an error that grows as the length's logarithm."""
    before, length, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    if length <= 2 * _STRETCH:
        return values.sum(axis, keepdims=True)
    up_to_axis, count = (slice(None),) * axis, length // _STRETCH
    whole = values[*up_to_axis, : count * _STRETCH].reshape(*before, _STRETCH, count, *after)
    rest = values[*up_to_axis, count * _STRETCH :]
    return _in_stretches(whole.sum(axis), axis) + rest.sum(axis, keepdims=True)


def _grouped_sum(values: np.ndarray, dim: Shape) -> np.ndarray:
    """The sum over `dim`, which is kept, as accurate as it can be in the values' own dtype."""
    if _adds_pairwise(values, dim):
        return values.sum(dim, keepdims=True)
    for axis in sorted(dim, key=lambda axis: -values.shape[axis]):
        values = _in_stretches(values, axis)
    return values


def _total(values: np.ndarray, dtype: type, dim: Shape, keepdim: bool) -> np.ndarray:
    """The sum in `dtype`. Nothing is wider than float64, whose terms are grouped instead."""
    if values.dtype not in (np.float64, np.complex128) or not dim:
        return values.sum(dim, dtype, keepdims=keepdim)
    return _grouped_sum(values, dim) if keepdim else _grouped_sum(values, dim).squeeze(dim)


def sum_(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    if dtype is None and _adds_pairwise(self, dim):
        return self.sum(dim, keepdims=keepdim)
    return _accumulated(_total, self, dtype, dim=dim, keepdim=keepdim)


def mean(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    count = math.prod([self.shape[d] for d in dim])
    if dtype is None and _adds_pairwise(self, dim):
        return self.sum(dim, keepdims=keepdim) / count
    return _accumulated(lambda x, dtype: _total(x, dtype, dim, keepdim) / count, self, dtype)


def prod(self: np.ndarray, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> np.ndarray:
    return _accumulated(np.multiply.reduce, self, dtype, axis=dim, keepdims=keepdim)


def variance(self: np.ndarray, dim: Shape, keepdim: bool, freedom: float, root: bool) -> np.ndarray:
    deviations = _array(self - mean(self, dim, True, dtypes.float64))
    if self.dtype == np.float64:  # take out the mean's rounding error too
        deviations -= mean(deviations, dim, True, None)
    deviations *= deviations
    spread = sum_(deviations, dim, keepdim, None) / freedom
    return _array(np.sqrt(spread) if root else spread).astype(self.dtype, copy=False)


def norm(self: np.ndarray, dim: Shape, keepdim: bool) -> np.ndarray:
    wide = self.astype(np.float64, copy=False)
    squares = sum_(_array(wide * wide), dim, keepdim, None)
    return _array(np.sqrt(squares)).astype(self.dtype, copy=False)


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
