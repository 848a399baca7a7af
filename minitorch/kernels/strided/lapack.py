"""The two ways to run LAPACK on a batch, and the errors that name a matrix of it.

NumPy loops over a batch in C, but it copies each matrix, computes in float64, lacks some routines
and does not say which matrix failed. SciPy has every routine, for one matrix at a time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core import blas
from minitorch.kernels.strided.matrices import LinAlgError


def _operations(*operands: np.ndarray) -> int:
    """Roughly, to factorise the first matrix and apply it to the others."""
    rows, columns = operands[0].shape[-2:]
    return rows * min(rows, columns) * sum(operand.shape[-1] for operand in operands)


def from_numpy(name: str, *operands: np.ndarray, cost: int = 1, **options: Any) -> Any:
    """A function of `numpy.linalg`, which takes `cost` times as long as solving a system."""
    with blas.threads_for(cost * _operations(*operands)):
        return getattr(np.linalg, name)(*operands, **options)


def routine(name: str, array: np.ndarray) -> Callable[..., Any]:
    """That of LAPACK or of the BLAS, for the array's dtype."""
    linalg = blas.scipy("linalg")
    prefix = {"f": "s", "d": "d", "F": "c", "D": "z"}[array.dtype.char]
    return getattr(linalg.blas if name == "trsm" else linalg.lapack, prefix + name)


def for_each(function: Callable[..., tuple[Any, ...]], *operands: np.ndarray) -> list[np.ndarray]:
    """The function's results for each matrix, as batches. The operands share a batch, not empty."""
    batch = operands[0].shape[:-2]
    with blas.threads_for(_operations(*operands)):
        if not batch:
            return list(map(np.asarray, function(*operands)))
        flat = [operand.reshape(math.prod(batch), *operand.shape[-2:]) for operand in operands]
        results = map(np.array, zip(*map(function, *flat), strict=True))
    return [result.reshape(batch + result.shape[1:]) for result in results]


def broadcast(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if a.shape[:-2] == b.shape[:-2]:
        return a, b
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(b, batch + b.shape[-2:])


def first_step(has_failed: np.ndarray) -> np.ndarray:
    """LAPACK's `info`, from a flag for each step."""
    return np.where(has_failed.any(-1), has_failed.argmax(-1) + 1, 0).astype(np.int32)


def check(caller: str, info: np.ndarray, cause: str) -> None:
    """Raise for the first matrix with an `info`, which fills the gap in `cause`."""
    if not caller or not info.any():
        return
    first = int(np.flatnonzero(info)[0])
    index = f", at {list(map(int, np.unravel_index(first, info.shape)))}" * (info.ndim > 1)
    which = f"(Batch element {first}{index}): " * (info.ndim > 0)
    raise LinAlgError(f"{caller}: {which}{cause.format(info.flat[first])}")
