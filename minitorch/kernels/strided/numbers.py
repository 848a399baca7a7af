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
    return np.nextafter(self, other)


def gcd(self: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.gcd(self, other)


def exponent(self: np.ndarray) -> np.ndarray:
    return np.frexp(self)[1]
