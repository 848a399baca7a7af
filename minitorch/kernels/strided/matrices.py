"""Products and factorisations."""

import numpy as np


def matmul(self: np.ndarray, mat2: np.ndarray) -> np.ndarray:
    return self @ mat2


def linear(input: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    return input @ weight.T if bias is None else input @ weight.T + bias


def qr(self: np.ndarray, complete: bool) -> tuple[np.ndarray, np.ndarray]:
    q, r = np.linalg.qr(self, "complete" if complete else "reduced")
    return q, r


def singular_values(self: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        u, values, vh = np.linalg.svd(self, full_matrices=False)
    except np.linalg.LinAlgError as error:
        raise RuntimeError(f"singular values: {error}; is the matrix finite?") from None
    return values, u, vh
