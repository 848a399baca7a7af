"""Functions of one number that the formulas' vocabulary cannot express."""

import math
from statistics import NormalDist

import numpy as np

from minitorch.core import dtypes
from minitorch.kernels.strided.vocabulary import erf

_normal_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])


def erfinv(self: np.ndarray) -> np.ndarray:
    dtype = self.dtype if self.dtype.kind == "f" else dtypes.get_default_dtype().numpy
    size = np.abs(self.astype(np.float64))
    inside = -_normal_quantile(np.where(size < 1, (1 - size) / 2, 0.5)) / math.sqrt(2)
    # 1 - size lost the last digits of a small size. One step of Newton's method brings them back.
    step = (size - erf(inside)) * np.exp(inside * inside) * (math.sqrt(math.pi) / 2)
    inside = np.where(size < 0.5, inside + step, inside)
    outside = np.where(size == 1, np.inf, np.nan)
    return np.copysign(np.where(size < 1, inside, outside), self).astype(dtype)
