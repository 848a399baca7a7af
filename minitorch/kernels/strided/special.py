"""Special functions from SciPy, or on the GPU from CuPy's copy of it.

They compute in float64, and round once.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minitorch.core import blas, gpu

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def _library(array: np.ndarray) -> Any:
    return gpu.special if gpu.is_array(array) else blas.scipy("special")


def _rounded(result: np.ndarray, *operands: np.ndarray) -> np.ndarray:
    """To float32, if the operands are that. The gate gives other results their rule's dtype."""
    return result.astype(np.float32) if all(x.dtype == np.float32 for x in operands) else result


def ufunc(*operands: np.ndarray, op: Op) -> np.ndarray:
    wide = [operand.astype(np.float64, copy=False) for operand in operands]
    return _rounded(getattr(_library(wide[0]), op.name)(*wide), *operands)


def lgamma(self: np.ndarray) -> np.ndarray:
    x = self.astype(np.float64, copy=False)
    x = gpu.module_of(x).where(x == -math.inf, math.inf, x)
    return _rounded(_library(x).gammaln(x), self)


def polygamma(self: np.ndarray, n: int) -> np.ndarray:
    x, special, xp = self.astype(np.float64, copy=False), _library(self), gpu.module_of(self)
    if n > 1:
        factorial = math.factorial(n) if n <= 170 else math.inf
        return _rounded(special.zeta(n + 1.0, x) * (factorial * (-1.0) ** (n + 1)), self)
    # Below 0, zeta would add a term for each unit of x. The reflection takes none.
    series = special.zeta(2.0, xp.where(x < 0, 1 - x, x))
    pole = math.pi / xp.sin(math.pi * xp.fmod(x, 1))
    return _rounded(xp.where(x < 0, pole * pole - series, series), self)
