"""Checks of the distributions' parameters."""

import functools

from minitorch.core import dtypes
from minitorch.core.generator import Generator
from minitorch.core.tensor import Tensor
from minitorch.kernels.bounds import stray_value


@functools.cache
def _limits(dtype: dtypes.dtype) -> tuple[float, float]:
    """The largest bound, and the widest range: 16-bit floats are drawn in float32."""
    largest = dtypes.finfo(dtype).max
    return largest, max(largest, dtypes.finfo(dtypes.float32).max)


def uniform(self: Tensor, a: float, b: float, generator: Generator | None) -> None:
    largest, widest = _limits(self.dtype)
    if not (-largest <= a <= b <= largest and b - a <= widest):
        raise RuntimeError(
            f"uniform_: expected a range [from, to) that is finite in {self.dtype}, "
            f"but got from={a}, to={b}"
        )


def normal(self: Tensor, mean: float, std: float, generator: Generator | None) -> None:
    if not std >= 0:
        raise RuntimeError(f"normal_: expected std >= 0.0, but got {std}")


def exponential(self: Tensor, lambd: float, generator: Generator | None) -> None:
    if not lambd > 0:
        raise RuntimeError(f"exponential_: expected lambda > 0.0, but got {lambd}")


def bernoulli(self: Tensor, p: float, generator: Generator | None) -> None:
    if not 0 <= p <= 1:
        raise stray_value("bernoulli_", p, 0, 0)
