"""Elementwise functions that NumPy has, and the formulas' vocabulary has not."""

import numpy as np

from minitorch.core import dtypes


def _inexact(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.kind == "f" else array.astype(dtypes.get_default_dtype().numpy)


def asinh(self: np.ndarray) -> np.ndarray:
    return np.arcsinh(_inexact(self))


def acosh(self: np.ndarray) -> np.ndarray:
    return np.arccosh(_inexact(self))


def nextafter(self: np.ndarray, other: np.ndarray) -> np.ndarray:
    if self.dtype != dtypes.bfloat16.numpy:
        return np.nextafter(self, other)
    # CuPy has no such loop. A step in float32 sets the last 16 bits to 1, or borrows from the rest.
    wide = [(x.view(np.uint16).astype(np.uint32) * 2**16).view(np.float32) for x in (self, other)]
    bits = np.nextafter(*wide).view(np.uint32)
    return (bits // 2**16 + (bits % 2**16 == 1)).astype(np.uint16).view(self.dtype)


def gcd(self: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.gcd(self, other)


def exponent(self: np.ndarray) -> np.ndarray:
    return np.frexp(self)[1]
