"""Blocked values that are not computed yet, so that several ops can share one pass over memory.

The arrays that a recipe only reads are frozen, and whoever would write to one gets a copy
(`Blocked.writable`). So a recipe gives the same result whenever it runs, however often.
"""

from typing import NamedTuple

import numpy as np

MASK: np.dtype = np.dtype(np.uint16)  # a bit for each lane of a pixel


class Normalized(NamedTuple):
    """`(input - mean) * slope + offset`, for each channel."""

    input: np.ndarray
    scalings: np.ndarray  # [channel / 16][mean, slope, offset][16]


class Applied(NamedTuple):
    """The native loop of one of the table's formulas."""

    loop: int
    operands: tuple["Operand", ...]


class Masked(NamedTuple):
    """`values`, and zero where `mask` is clear. It owns `values`, and is computed in place."""

    values: np.ndarray
    mask: np.ndarray  # [batch][channel / 16][*spatial]


Recipe = Normalized | Applied | Masked
Operand = float | np.ndarray | Recipe


def frozen(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array
