"""Orthogonal factors, singular values, eigenvalues and the exponential."""

import math
from typing import Any

import numpy as np

from minitorch.core import blas, gpu
from minitorch.kernels.strided import lapack
from minitorch.kernels.strided.matrices import LinAlgError

# The Taylor series of exp in rows of four terms. It has float64's precision up to a norm of 1.
_TAYLOR = np.reshape([1 / math.factorial(power) for power in range(20)], (5, 4))


def _iterated(name: str, self: np.ndarray, **options: Any) -> Any:
    """LAPACK's iterations need finite numbers, or they may never end."""
    if not np.isfinite(self).all():
        rows, columns = np.indices(self.shape[-2:])
        is_read = rows >= columns if name in ("eigh", "eigvalsh") else True
        is_finite = np.isfinite(gpu.download(self) if gpu.is_array(self) else self)
        cause = "The matrix has non-finite values, so the algorithm cannot converge."
        lapack.check(f"linalg.{name}", (is_read & ~is_finite).any((-2, -1)), cause)
    try:
        return lapack.from_numpy(name, self, cost=10, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {error}. The matrix is ill-conditioned.") from None


def qr(self: np.ndarray, complete: bool) -> tuple[np.ndarray, ...]:
    return tuple(lapack.from_numpy("qr", self, cost=3, mode="complete" if complete else "reduced"))


def reflectors(self: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    transposes, scales = lapack.from_numpy("qr", self, mode="raw")
    return transposes.mT, scales


def svd(self: np.ndarray, full: bool) -> tuple[np.ndarray, ...]:
    return tuple(_iterated("svd", self, full_matrices=full))


def svdvals(self: np.ndarray) -> np.ndarray:
    return _iterated("svd", self, compute_uv=False)


def eigh(self: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(_iterated("eigh", self))


def eigvalsh(self: np.ndarray) -> np.ndarray:
    return _iterated("eigvalsh", self)


def eig(self: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(_iterated("eig", self))


def eigvals(self: np.ndarray) -> np.ndarray:
    return _iterated("eigvals", self)


def matrix_exp(self: np.ndarray) -> np.ndarray:
    """Scaling and squaring, on the whole batch at once: SciPy's `expm` loops over it in Python."""
    x = self.astype(np.result_type(self, np.float64))
    norms = abs(x).sum(-2).max(-1, initial=0)
    halvings = np.where(np.isfinite(norms), np.frexp(norms)[1].clip(0), 0)
    x *= np.ldexp(1.0, -halvings)[..., None, None]
    with blas.threads_for(10 * self.shape[-1] ** 3):
        square = x @ x
        powers, fourth = (np.eye(x.shape[-1]), x, square, square @ x), square @ square
        result = sum(map(np.multiply, _TAYLOR[-1], powers), np.zeros_like(x))
        for row in _TAYLOR[-2::-1]:
            result = sum(map(np.multiply, row, powers), result @ fourth)
        for step in range(halvings.max(initial=0)):
            unfinished = result[halvings > step]
            result[halvings > step] = unfinished @ unfinished
    return result
