"""Checks of the distributions' parameters."""

from minitorch.core import dtypes, shapes
from minitorch.core.generator import Generator
from minitorch.core.tensor import Tensor
from minitorch.kernels.bounds import stray_value
from minitorch.ops.generated import functions as table


def uniform(self: Tensor, a: float, b: float, generator: Generator | None) -> None:
    largest = dtypes.finfo(self.dtype).max
    widest = max(largest, dtypes.finfo(dtypes.float32).max)  # 16-bit floats are drawn in float32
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


def bernoulli(self: Tensor, p: Tensor | float, generator: Generator | None) -> None:
    if isinstance(p, Tensor) and not (
        p.is_floating_point() and shapes.expands_to(p._shape, self._shape)
    ):
        raise RuntimeError(f"bernoulli_: p must be floats that broadcast to {list(self._shape)}")
    if isinstance(p, Tensor):
        table._require_within(p.detach().to_dense(), 0.0, 1.0, "bernoulli_")
    elif not 0 <= p <= 1:
        raise stray_value("bernoulli_", p, 0, 0)
