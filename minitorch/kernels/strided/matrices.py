"""Products and factorisations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core.gpu import module_of


class LinAlgError(RuntimeError):
    """A matrix is singular, is not positive definite, or is not finite."""


def matmul(self: np.ndarray, mat2: np.ndarray) -> np.ndarray:
    return self @ mat2


def linear(input: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    return input @ weight.T if bias is None else input @ weight.T + bias


def bilinear(left: np.ndarray, right: np.ndarray, weight: np.ndarray) -> np.ndarray:
    result = module_of(left).empty((len(left), len(weight)), left.dtype)
    for k in range(len(weight)):
        result[:, k] = ((left @ weight[k]) * right).sum(1)
    return result


def triple_outer_sum(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    shape = (first.shape[1], second.shape[1], third.shape[1])
    result = module_of(first).empty(shape, first.dtype)
    for k in range(len(result)):
        result[k] = (first[:, k, None] * second).T @ third
    return result


def qr(self: np.ndarray, complete: bool) -> tuple[np.ndarray, np.ndarray]:
    q, r = np.linalg.qr(self, "complete" if complete else "reduced")
    return q, r


def _lapack(routine: Callable[..., Any], *matrices: np.ndarray, **options: Any) -> Any:
    try:
        return routine(*matrices, **options)
    except np.linalg.LinAlgError as error:
        advice = "Adding a little to the diagonal may help."
        raise LinAlgError(f"linalg.{routine.__name__}: {error}. {advice}") from None
    except ValueError:
        shapes = " and ".join(str(list(matrix.shape)) for matrix in matrices)
        raise RuntimeError(f"linalg.{routine.__name__}: shapes {shapes} do not fit") from None


def singular_values(self: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    u, values, vh = _lapack(np.linalg.svd, self, full_matrices=False)
    return values, u, vh


def solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _lapack(np.linalg.solve, a, b)


def inverse(self: np.ndarray) -> np.ndarray:
    return _lapack(np.linalg.inv, self)


def cholesky(self: np.ndarray) -> np.ndarray:
    return _lapack(np.linalg.cholesky, self)


def det(self: np.ndarray) -> np.ndarray:
    return np.linalg.det(self)


def slogdet(self: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sign, logarithm = np.linalg.slogdet(self)
    return logarithm, sign
