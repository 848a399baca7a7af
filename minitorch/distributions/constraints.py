"""The sets in which a distribution's parameters and samples must lie."""

import functools
from collections.abc import Callable
from typing import Any

from minitorch.core.tensor import Tensor


class Constraint:
    """A set. `check(value)` tells for each element, or each vector, whether it is a member."""

    def __init__(self, description: str, check: Callable[[Tensor], Tensor]) -> None:
        self.description, self.check = description, check

    def __repr__(self) -> str:
        return self.description


def interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """The numbers between two bounds, both included."""
    return Constraint(
        f"in [{lower_bound}, {upper_bound}]", lambda x: (x >= lower_bound) & (x <= upper_bound)
    )


@functools.lru_cache(maxsize=64)
def integer_interval(lower_bound: int, upper_bound: int) -> Constraint:
    """The whole numbers between two bounds, both included."""
    inside = interval(lower_bound, upper_bound)
    return Constraint(f"whole and {inside}", lambda x: (x % 1 == 0) & inside.check(x))


real = Constraint("real", lambda x: x == x)
positive = Constraint("positive", lambda x: x > 0)
boolean = Constraint("0 or 1", lambda x: (x == 0) | (x == 1))
unit_interval = interval(0, 1)
simplex = Constraint(
    "not negative, with a sum of 1", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6)
)
lower_cholesky = Constraint(
    "lower triangular, with a positive diagonal",
    lambda x: (x == x.tril()).all(-1).all(-1) & (x.diagonal(0, -2, -1) > 0).all(-1),
)
