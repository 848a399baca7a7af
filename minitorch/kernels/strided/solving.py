"""Triangular factors, linear systems and determinants."""

import contextlib
import math
from typing import Any

import numpy as np

from minitorch.kernels.strided import lapack

_SINGULAR = (
    "The matrix is singular: element {} on the diagonal of its factor is zero. "
    "Add a little to its diagonal, or use lstsq or pinv."
)
_INDEFINITE = (
    "The matrix is not positive-definite: its leading minor of order {} is not. "
    "Add a little to its diagonal, or call cholesky_ex, which does not raise."
)


def _is_small(a: np.ndarray) -> bool:
    """Whether a call from Python for each matrix would take longer than its arithmetic."""
    return a.shape[-1] <= 32 or not a.size


def _are_many_and_tiny(a: np.ndarray, columns: int) -> bool:
    """Whether a loop over rows, each step on the whole batch, beats a loop over the batch."""
    rows = a.shape[-2]
    return math.prod(a.shape[:-2]) > 4 * rows and rows * rows * columns <= 2048


def _batch_last(a: np.ndarray) -> np.ndarray:
    return a.reshape(-1, *a.shape[-2:]).transpose(1, 2, 0).copy()


def _batch_first(a: np.ndarray, batch: tuple[int, ...]) -> np.ndarray:
    return np.moveaxis(a, -1, 0).reshape(batch + a.shape[:-1])


def _no_faults(a: np.ndarray) -> np.ndarray:
    return np.zeros(a.shape[:-2], np.int32)


def cholesky(self: np.ndarray, upper: bool, caller: str) -> tuple[np.ndarray, np.ndarray]:
    if upper:
        return cholesky(self.conj().mT, False, caller)
    factor, info = None, _no_faults(self)
    if _is_small(self):
        with contextlib.suppress(np.linalg.LinAlgError):
            factor = lapack.from_numpy("cholesky", self)
    if factor is None:  # LAPACK reads by columns, so it gets the transposes as they lie
        potrf = lapack.routine("potrf", self)
        transposes, info = lapack.for_each(potrf, self.mT)
        factor = transposes.mT
    if (is_nan := np.isnan(factor.diagonal(0, -2, -1))).any():  # which OpenBLAS lets pass
        info = np.where(info, info, lapack.first_step(is_nan))
    lapack.check(caller, info, _INDEFINITE)
    return factor, info


def _eliminated(self: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a = _batch_last(self)
    matrices = np.arange(a.shape[-1])
    pivots = np.empty((min(a.shape[:2]), len(matrices)), np.int32)
    for k in range(len(pivots)):
        pivots[k] = k + (abs(a[k:, k].real) + abs(a[k:, k].imag)).argmax(0)  # as LAPACK chooses
        chosen = a[pivots[k], :, matrices].T
        a[pivots[k], :, matrices] = a[k].T.copy()
        a[k] = chosen
        a[k + 1 :, k] /= np.where(a[k, k] == 0, 1, a[k, k])
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return _batch_first(a, self.shape[:-2]), _batch_first(pivots, self.shape[:-2])


def lu(self: np.ndarray, caller: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not self.size:
        pivots = np.zeros((*self.shape[:-2], min(self.shape[-2:])), np.int32)
        return self.copy(), pivots, _no_faults(self)
    if _are_many_and_tiny(self, self.shape[-1]):
        packed, pivots = _eliminated(self)
    else:
        packed, pivots, _ = lapack.for_each(lapack.routine("getrf", self), self)
    info = lapack.first_step(packed.diagonal(0, -2, -1) == 0)
    lapack.check(caller, info, _SINGULAR)
    return packed, pivots + 1, info


def row_order(pivots: np.ndarray, rows: int) -> np.ndarray:
    """From the swaps of LU factors to the row that ends in each place. Both are columns."""
    if (is_wrong := (pivots < 1) | (pivots > rows)).any():
        raise RuntimeError(
            f"LU pivots name rows from 1 to {rows}, but one is {pivots[is_wrong][0]}. "
            "Pass those of linalg.lu_factor."
        )
    batch = pivots.shape[:-2]
    matrices = np.arange(math.prod(batch))
    order = np.tile(np.arange(rows), (len(matrices), 1))
    for k, others in enumerate(pivots.reshape(len(matrices), pivots.shape[-2]).T - 1):
        order[:, k], order[matrices, others] = order[matrices, others], order[:, k].copy()
    return order.reshape(*batch, rows, 1)


def solve(a: np.ndarray, b: np.ndarray, caller: str) -> tuple[np.ndarray, np.ndarray]:
    a, b = lapack.broadcast(a, b)
    if _is_small(a):
        with contextlib.suppress(np.linalg.LinAlgError):
            return lapack.from_numpy("solve", a, b), _no_faults(a)
    getrf, getrs = lapack.routine("getrf", a), lapack.routine("getrs", a)

    def solve_one(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, Any]:
        packed, pivots, info = getrf(a)
        return getrs(packed, pivots, b)[0] if b.size else b, np.int32(info)

    x, info = lapack.for_each(solve_one, a, b)
    lapack.check(caller, info, _SINGULAR)
    return x, info


def inverse(self: np.ndarray, caller: str) -> tuple[np.ndarray, np.ndarray]:
    return solve(self, np.eye(self.shape[-1], dtype=self.dtype), caller)


def _substituted(a: np.ndarray, b: np.ndarray, upper: bool, unit: bool) -> np.ndarray:
    a, x = _batch_last(a), _batch_last(b)
    lower, rows = (a[::-1, ::-1], x[::-1]) if upper else (a, x)
    for k in range(len(rows)):
        if not unit:
            rows[k] /= lower[k, k]
        rows[k + 1 :] -= lower[k + 1 :, k, None] * rows[k]
    return _batch_first(x, b.shape[:-2])


def solve_triangular(
    a: np.ndarray, b: np.ndarray, upper: bool, unit: bool, caller: str
) -> np.ndarray:
    a, b = lapack.broadcast(a, b)
    if not b.size:
        return b.copy()
    if caller:
        lapack.check(caller, lapack.first_step(a.diagonal(0, -2, -1) == 0), _SINGULAR)
    if _are_many_and_tiny(a, b.shape[-1]):
        return _substituted(a, b, upper, unit)
    trsm = lapack.routine("trsm", a)

    def solve_one(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray]:
        """The BLAS reads by columns, so it solves x.T @ a.T == b.T, with `a` as it lies."""
        if a.strides[0] < a.strides[1]:
            return (trsm(1, a, b.T, side=1, lower=not upper, trans_a=1, diag=unit).T,)
        return (trsm(1, a.T, b.T, side=1, lower=upper, diag=unit).T,)

    return lapack.for_each(solve_one, a, b)[0]


def det(self: np.ndarray) -> np.ndarray:
    return lapack.from_numpy("det", self)


def slogdet(self: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return tuple(lapack.from_numpy("slogdet", self))


def cofactors(self: np.ndarray) -> np.ndarray:
    """The determinant's derivative. Where no inverse gives it, the singular values do."""
    dets = np.asarray(det(self))
    result = dets[..., None, None] * inverse(self, "")[0].mT
    is_singular = (dets == 0) | ~np.isfinite(result).all((-2, -1))
    if (is_singular := is_singular & np.isfinite(self).all((-2, -1))).any():
        u, values, vh = lapack.from_numpy("svd", self[is_singular], cost=10)
        others = np.where(np.eye(self.shape[-1], dtype=bool), 1, values[:, None]).prod(-1)
        result[is_singular] = det(u @ vh)[:, None, None] * ((u * others[:, None]) @ vh).conj()
    return result
