"""The windows that taper a signal's frames. They are worked out in float64, and round once."""

import math
from collections.abc import Iterable
from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import Options
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


class Taper:
    """A window in the making. A periodic one is a symmetric one, a point longer, without its last.

    `span` is the distance between its ends, and `offsets` that of each point from the middle.
    """

    def __init__(self, op: str, length: int, periodic: bool, options: dict[str, Any]) -> None:
        self.new = Options(op, **options)
        if not self.new.dtype.is_floating_point:
            raise RuntimeError(f"{op} needs a floating-point dtype, not {self.new.dtype}")
        (self.length,) = arguments.size(op, (length,))
        self.span = self.length if periodic and self.length > 1 else self.length - 1
        self.offsets = table._arange(
            -self.span / 2, 1, self.length, dtypes.float64, self.new.device
        )

    def finish(self, values: Tensor) -> Tensor:
        return self.new.finish(values.to(self.new.dtype))

    def _reach(self) -> Tensor:
        """From -1 at one end to 1 at the other."""
        return self.offsets * 2 / max(self.span, 1)

    def cosines(self, weights: Iterable[float]) -> Tensor:
        angles = self._reach() * math.pi
        terms = [weight * (angles * k).cos() for k, weight in enumerate(weights)]
        return self.finish(sum(terms[1:], terms[0]) if self.span else angles.fill_(1))

    def triangle(self) -> Tensor:
        return self.finish(1 - self._reach().abs())

    def kaiser(self, beta: float) -> Tensor:
        """I0(x) / I0(beta), from the scaled function, which does not overflow."""
        peak = self.offsets.new_full((), abs(beta))
        x = peak * (1 - self._reach().square()).sqrt()
        return self.finish(table.i0e(x) / table.i0e(peak) * (x - peak).exp())


@declare("function")
def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """sin(pi n / N) ** 2. N is the length if it is `periodic`, as `stft` wants, else one less."""
    return Taper("hann_window", window_length, periodic, options).cosines((0.5, 0.5))


@declare("function")
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    """alpha - beta cos(2 pi n / N), with N as in `hann_window`."""
    return Taper("hamming_window", window_length, periodic, options).cosines((alpha, beta))


@declare("function")
def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """0.42 - 0.5 cos(2 pi n / N) + 0.08 cos(4 pi n / N), with N as in `hann_window`."""
    return Taper("blackman_window", window_length, periodic, options).cosines((0.42, 0.5, 0.08))


@declare("function")
def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """The triangle 1 - |2 n / N - 1|, with N as in `hann_window`."""
    return Taper("bartlett_window", window_length, periodic, options).triangle()


@declare("function")
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Tensor:
    """I0(beta sqrt(1 - (2 n / N - 1) ** 2)) / I0(beta), with N as in `hann_window`."""
    return Taper("kaiser_window", window_length, periodic, options).kaiser(beta)
