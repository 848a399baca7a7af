"""Single numbers from the default generator: what `rand(1)` and its kin give, without a tensor."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.kernels.strided import random


def uniform(low: float, high: float) -> float:
    """`empty(1).uniform_(low, high)`"""
    value = np.empty(1, dtypes.get_default_dtype().numpy)
    random.uniform_(value, float(low), float(high), None)
    return value.item()


def happens(p: float) -> bool:
    """`rand(1) < p`"""
    return uniform(0, 1) < p


def below(count: int) -> int:
    """`randint(count, (1,))`"""
    value = np.empty(1, np.int64)
    random.random_(value, 0, count, None)
    return value.item()


def corner(rows: int, columns: int, height: int, width: int) -> tuple[int, int]:
    """The top and left of a box that lies anywhere inside an image."""
    return below(rows - height + 1), below(columns - width + 1)


def rectangle(area: float, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int]:
    """Two sides that cover a random share of `area`, with a ratio that is even in its log."""
    area *= uniform(*scale)
    aspect = float(np.exp(np.float32(uniform(*np.log(np.array(ratio, np.float32))))))
    return round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)


def interval(name: str, value: Any, centre: float = 0) -> tuple[float, float]:
    """The range to draw from, given as `(low, high)` or as a distance from `centre`."""
    bounds: Any = (centre - value, centre + value) if isinstance(value, numbers.Real) else value
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError(f"{name} must be a number >= 0 or a pair (low, high), got {value}")
    return float(bounds[0]), float(bounds[1])
