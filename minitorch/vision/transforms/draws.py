"""Single numbers from the default generator: what `rand(1)` and its kin give on the CPU."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes
from minitorch.ops.generated import functions as table


def uniform(low: float, high: float) -> float:
    """`empty(1).uniform_(low, high)`"""
    value = table._empty((1,), dtypes.get_default_dtype(), None, devices.cpu)
    return value.uniform_(float(low), float(high)).item()


def happens(p: float) -> bool:
    """`rand(1) < p`"""
    return uniform(0, 1) < p


def below(count: int) -> int:
    """`randint(count, (1,))`"""
    value = table._empty((1,), dtypes.int64, None, devices.cpu)
    return int(table._random_(value, 0, int(count), None).item())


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
