"""Matrix products."""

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
