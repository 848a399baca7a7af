"""The functions of elementwise formulas, on NumPy arrays."""

import math
from typing import Any

import numpy as np
from numpy import (
    abs,
    atan2,
    ceil,
    copysign,
    cos,
    cosh,
    exp,
    expm1,
    floor,
    hypot,
    log,
    log2,
    log10,
    maximum,
    minimum,
    round,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
    where,
)  # fmt: skip

__all__ = [
    "abs", "atan2", "ceil", "copysign", "cos", "cosh", "erf", "erfc", "exp", "expm1", "floor",
    "floor_divide", "fmod", "hypot", "indicator", "log", "log1p", "log2", "log10", "maximum",
    "minimum", "normal_cdf", "pow", "remainder", "round", "sigmoid", "sin", "sinh", "sqrt", "tan",
    "tanh", "trunc", "where",
]  # fmt: skip

erf = np.vectorize(math.erf, otypes=[np.float64])
erfc = np.vectorize(math.erfc, otypes=[np.float64])


def normal_cdf(x: Any) -> np.ndarray:
    return erfc(x * -math.sqrt(0.5)) / 2


def indicator(value: Any, operand: Any = 0) -> np.ndarray:
    """A condition as 1 or 0, or a number, in the operand's float dtype or else in 64 bits."""
    dtype = np.result_type(operand)
    return np.asarray(value, dtype if dtype.kind == "f" else np.result_type(value, np.int64))


def sigmoid(x: Any) -> np.ndarray:
    is_low = x.real < 0  # where e^-x would overflow while the result is still above zero
    small = np.exp(np.where(is_low, x, -x))
    return np.where(is_low, small, 1) / (1 + small)


def log1p(x: Any) -> np.ndarray:
    if not np.iscomplexobj(x):
        return np.log1p(x)
    # NumPy's rounds 1 + x, and so loses a small real part.
    real = np.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2
    return np.where(np.abs(x) < 0.5, real + 1j * np.atan2(x.imag, 1 + x.real), np.log(1 + x))


def pow(base: Any, exponent: Any) -> np.ndarray:
    if np.result_type(base, exponent).kind != "i":
        return np.power(base, exponent)
    # Of the integers, only 1 and -1 have a whole reciprocal.
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


def _divisor(dividend: Any, divisor: Any) -> Any:
    if (
        np.result_type(dividend, divisor).kind in "iub"
        and np.size(dividend)
        and not np.all(divisor)
    ):
        raise RuntimeError("ZeroDivisionError: integer division by zero")
    return divisor


def floor_divide(a: Any, b: Any) -> np.ndarray:
    return np.floor_divide(a, _divisor(a, b))


def remainder(a: Any, b: Any) -> np.ndarray:
    return np.remainder(a, _divisor(a, b))


def fmod(a: Any, b: Any) -> np.ndarray:
    return np.fmod(a, _divisor(a, b))
