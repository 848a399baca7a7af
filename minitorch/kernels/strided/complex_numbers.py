"""Functions of complex numbers for which the real formulas do not hold."""

import numpy as np


def conjugate(self: np.ndarray) -> np.ndarray:
    return np.conjugate(self)


def modulus(self: np.ndarray) -> np.ndarray:
    return np.abs(self)


def arc(self: np.ndarray, function: str) -> np.ndarray:
    return getattr(np, function)(self)


def power(self: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return np.power(self, exponent)
