"""Fourier transforms."""

from minitorch.core import dtypes, keys
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like


def _resized(self: Spec, dim: int, size: int, dtype: dtypes.dtype) -> Spec:
    if self.key & keys.CUDA:
        raise NotImplementedError("Fourier transforms run on the CPU only. Call cpu() first.")
    return like(self, (*self.shape[:dim], size, *self.shape[dim + 1 :]), dtype)


def whole(self: Spec, dims: Shape, inverse: bool, power: float) -> Spec:
    return _resized(self, dims[-1], self.shape[dims[-1]], self.dtype.to_complex())


def to_half(self: Spec, dims: Shape, power: float) -> Spec:
    return _resized(self, dims[-1], self.shape[dims[-1]] // 2 + 1, self.dtype.to_complex())


def from_half(self: Spec, dims: Shape, size: int, power: float) -> Spec:
    return _resized(self, dims[-1], size, self.dtype.to_real())
