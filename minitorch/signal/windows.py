"""Windows of `M` points. `sym=False` gives the periodic form, which spectra want."""

import math
from collections.abc import Iterable
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare
from minitorch.ops.tapers import Taper

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine",
    "general_hamming", "hamming", "hann", "kaiser", "nuttall",
]  # fmt: skip


def _taper(op: str, length: int, sym: bool, options: dict[str, Any], **widths: float) -> Taper:
    if length < 0:
        raise ValueError(f"{op}: the length M cannot be negative, but is {length}")
    for name, width in widths.items():
        if not width > 0:
            raise ValueError(f"{op}: {name} must be above 0, but is {width}")
    return Taper(op, length, not sym, options)


@declare("function")
def general_cosine(M: int, *, a: Iterable[float], sym: bool = True, **options: Any) -> Tensor:
    """The sum over k of (-1) ** k * a[k] * cos(2 pi k n / (M - 1))."""
    if not (weights := list(a)):
        raise ValueError("general_cosine needs at least one coefficient in `a`")
    return _taper("general_cosine", M, sym, options).cosines(weights)


@declare("function")
def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Any) -> Tensor:
    """alpha - (1 - alpha) cos(2 pi n / (M - 1))"""
    return _taper("general_hamming", M, sym, options).cosines((alpha, 1 - alpha))


@declare("function")
def hamming(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """`general_hamming` with alpha = 0.54."""
    return _taper("hamming", M, sym, options).cosines((0.54, 0.46))


@declare("function")
def hann(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """sin(pi n / (M - 1)) ** 2"""
    return _taper("hann", M, sym, options).cosines((0.5, 0.5))


@declare("function")
def blackman(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """`general_cosine` with the coefficients 0.42, 0.5 and 0.08."""
    return _taper("blackman", M, sym, options).cosines((0.42, 0.5, 0.08))


@declare("function")
def nuttall(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """`general_cosine` with the four coefficients that give the lowest side lobes."""
    return _taper("nuttall", M, sym, options).cosines((0.3635819, 0.4891775, 0.1365995, 0.0106411))


@declare("function")
def bartlett(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """The triangle 1 - |2 n / (M - 1) - 1|."""
    return _taper("bartlett", M, sym, options).triangle()


@declare("function")
def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Any) -> Tensor:
    """I0(beta sqrt(1 - (2 n / (M - 1) - 1) ** 2)) / I0(beta)"""
    if beta < 0:
        raise ValueError(f"kaiser: beta cannot be negative, but is {beta}")
    return _taper("kaiser", M, sym, options).kaiser(beta)


@declare("function")
def cosine(M: int, *, sym: bool = True, **options: Any) -> Tensor:
    """sin(pi (n + 0.5) / M)"""
    taper = _taper("cosine", M, sym, options)
    return taper.finish((taper.offsets * math.pi / (taper.span + 1)).cos())


@declare("function")
def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Any) -> Tensor:
    """A bell with its peak of 1 in the middle, and a standard deviation of `std` points."""
    taper = _taper("gaussian", M, sym, options, std=std)
    return taper.finish((-(taper.offsets / std).square() / 2).exp())


@declare("function")
def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Any
) -> Tensor:
    """exp(-|n - center| / tau). The center is the middle by default."""
    if sym and center is not None:
        raise ValueError("exponential: a window with a `center` is not symmetric. Pass sym=False.")
    taper = _taper("exponential", M, sym, options, tau=tau)
    offsets = taper.offsets if center is None else taper.offsets + (taper.span / 2 - center)
    return taper.finish((-offsets.abs() / tau).exp())
