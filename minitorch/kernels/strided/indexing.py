"""Reading and writing at positions that tensors give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes, gpu, keys
from minitorch.kernels.bounds import stray_value

Indices = Sequence[np.ndarray | None]


def subscript(indices: Indices) -> tuple[Any, ...]:
    return tuple([slice(None) if index is None else index for index in indices])


def index(self: np.ndarray, indices: Indices, caller: str) -> np.ndarray:
    if len(indices) == 1 and indices[0] is not None and self.flags.c_contiguous and self.size:
        return self.take(indices[0], axis=0)  # several times quicker
    return self[subscript(indices)]


def index_put_(
    self: np.ndarray, indices: Indices, values: np.ndarray, accumulate: bool, caller: str
) -> None:
    if not accumulate:
        self[subscript(indices)] = values
        return
    is_narrow = dtypes.FROM_NUMPY[self.dtype].key & keys.HALF
    sums = self.astype(np.float32) if is_narrow else self
    terms = sums[subscript(indices)]
    terms[...] = values  # `at` reads past the end of values that it should broadcast
    np.add.at(sums, subscript(indices), terms)
    self[...] = sums


def embedding(
    weight: np.ndarray, indices: np.ndarray, padding_idx: int | None, scale: bool, sparse: bool
) -> np.ndarray:
    return weight[indices]


def require_within(self: np.ndarray, low: Any, high: Any, caller: str) -> None:
    strays = self[~((self >= low) & (self <= high))]
    if strays.size:
        raise stray_value(caller, strays[0], 0, high + 1)


def nonzero(mask: np.ndarray, count: int) -> np.ndarray:
    return np.argwhere(mask).astype(np.int64, copy=False)


def argsort(self: np.ndarray, dim: int, descending: bool, start: int, stop: int) -> np.ndarray:
    xp = gpu.module_of(self)
    if not self.ndim or not self.size:
        shape = [stop - start if d == dim else size for d, size in enumerate(self.shape)]
        return xp.zeros(shape, np.int64)
    rows = xp.moveaxis(self, dim, -1)
    if descending:
        order = rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1]
    else:
        order = np.argsort(rows, kind="stable")
    return xp.moveaxis(order[..., start:stop], -1, dim)


def unique(self: np.ndarray, dim: int | None) -> tuple[np.ndarray, ...]:
    values, inverse, counts = np.unique(
        self, return_inverse=True, return_counts=True, axis=dim, equal_nan=False
    )
    return values, inverse.reshape(-1), counts


def searchsorted(boundaries: np.ndarray, values: np.ndarray, right: bool) -> np.ndarray:
    if boundaries.ndim == 1:
        return np.searchsorted(boundaries, values, "right" if right else "left")
    places = gpu.module_of(values).empty(values.shape, np.int64)
    for row in np.ndindex(boundaries.shape[:-1]):
        places[row] = searchsorted(boundaries[row], values[row], right)
    return places
