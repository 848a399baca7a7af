"""Reading and writing at positions that tensors give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes, keys

Indices = Sequence[np.ndarray | None]


def subscript(indices: Indices) -> tuple[Any, ...]:
    return tuple([slice(None) if index is None else index for index in indices])


def index(self: np.ndarray, indices: Indices) -> np.ndarray:
    if len(indices) == 1 and indices[0] is not None and self.flags.c_contiguous and self.size:
        return self.take(indices[0], axis=0)  # several times quicker
    return self[subscript(indices)]


def index_put_(self: np.ndarray, indices: Indices, values: np.ndarray, accumulate: bool) -> None:
    try:
        if accumulate and dtypes.FROM_NUMPY[self.dtype].key & keys.HALF:
            sums = self.astype(np.float32)
            np.add.at(sums, subscript(indices), values.astype(np.float32))
            self[...] = sums
        elif accumulate:
            np.add.at(self, subscript(indices), values)
        else:
            self[subscript(indices)] = values
    except ValueError as error:  # NumPy checks before it writes
        raise RuntimeError(f"index_put_: {error}") from None


def embedding(
    weight: np.ndarray, indices: np.ndarray, padding_idx: int | None, scale: bool, sparse: bool
) -> np.ndarray:
    return weight[indices]


def nonzero(self: np.ndarray) -> np.ndarray:
    # A mask is quicker to search, and a vast expanded tensor fails here and not hours later.
    mask = self.astype(bool, order="C", copy=False)
    return np.argwhere(mask).astype(np.int64, copy=False)


def argsort(self: np.ndarray, dim: int, descending: bool, count: int) -> np.ndarray:
    if not self.ndim:
        return np.zeros((), np.int64)
    rows = np.moveaxis(self, dim, -1)
    length = rows.shape[-1]
    if 0 < count <= length // 8:  # a few of many: find them first, and sort only those
        split = np.argpartition(rows, length - count if descending else count - 1)
        chosen = np.sort(split[..., -count:] if descending else split[..., :count])
        ranks = stable_order(np.take_along_axis(rows, chosen, -1), descending)
        return np.moveaxis(np.take_along_axis(chosen, ranks, -1), -1, dim)
    return np.moveaxis(stable_order(rows, descending)[..., :count], -1, dim)


def stable_order(rows: np.ndarray, descending: bool) -> np.ndarray:
    if not descending:
        return np.argsort(rows, kind="stable")
    return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1]


def unique(self: np.ndarray, dim: int | None) -> tuple[np.ndarray, ...]:
    values, inverse, counts = np.unique(
        self, return_inverse=True, return_counts=True, axis=dim, equal_nan=False
    )
    return values, inverse.reshape(self.shape if dim is None else -1), counts


def searchsorted(boundaries: np.ndarray, values: np.ndarray, right: bool) -> np.ndarray:
    return np.searchsorted(boundaries, values, "right" if right else "left")
