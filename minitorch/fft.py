"""Discrete Fourier transforms, in one, two or any number of dimensions.

`n` or `s` gives the points along each dimension of `dim`: the input is cut or padded with zeros to
fit. `norm` says which direction is divided by their number: "backward" (the inverse, and the
default), "forward", or "ortho" for both by its root.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from minitorch.core import dtypes, keys, shapes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import padding_runs, whole
from minitorch.ops import arguments
from minitorch.ops.creation import Options
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float
from minitorch.planning import autocast

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip

_FORWARD_POWERS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}


class _Kind(NamedTuple):
    is_inverse: bool
    takes_half: bool = False  # of a Hermitian sequence, and gives real numbers
    gives_half: bool = False


def _points(op: str, kind: _Kind, shape: Shape, s: Any, dim: Any) -> tuple[Shape, Shape]:
    """The dimensions to transform, and how many points each has."""
    sizes = None if s is None else arguments.integers(op, "s", s)
    if dim is None:
        dim = range(-len(shape if sizes is None else sizes), 0)
    given = arguments.integers(op, "dim", dim)
    if given and not shape:
        raise IndexError(f"{op}: a 0-d tensor has no dimension to transform")
    dims = tuple([shapes.wrap_dim(op, d, len(shape)) for d in given])
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"{op}: a dimension appears multiple times in {given}")
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"{op}: s={sizes} needs one size for each of the dimensions {given}")
    points = [shape[d] for d in dims]
    if kind.takes_half and dims:
        points[-1] = 2 * (points[-1] - 1)
    if sizes is not None:
        points = [old if new == -1 else new for old, new in zip(points, sizes, strict=True)]
    if min(points, default=1) < 1 or (not dims and (kind.takes_half or kind.gives_half)):
        raise RuntimeError(f"{op}: Invalid number of data points {points} for shape {list(shape)}")
    return dims, tuple(points)


def _fitted(input: Tensor, dims: Shape, sizes: Shape) -> Tensor:
    runs = list(map(whole, input._shape))
    for dim, size in zip(dims, sizes, strict=True):
        runs[dim] = padding_runs("constant", input._shape[dim], 0, size - input._shape[dim])
    if runs == list(map(whole, input._shape)):
        return input
    return table._rearrange(input, tuple(runs), 0)


def _transform(op: str, kind: _Kind, input: Tensor, s: Any, dim: Any, norm: str | None) -> Tensor:
    (x,) = autocast.float32(as_float(input))
    if x._key & keys.HALF or (kind.gives_half and x.dtype.is_complex):
        wanted = "float32 or float64" if kind.gives_half else "32-bit or 64-bit"
        raise RuntimeError(f"{op} needs {wanted} numbers, but the input is {x.dtype}")
    if norm not in _FORWARD_POWERS:
        raise RuntimeError(f"{op}: norm must be 'backward', 'forward' or 'ortho', not {norm!r}")
    power = 1 - _FORWARD_POWERS[norm] if kind.is_inverse else _FORWARD_POWERS[norm]
    dims, points = _points(op, kind, x._shape, s, dim)
    if not dims:
        return x.to(x.dtype.to_complex(), copy=True)
    # The primitives of halves each go one way. Conjugates turn them round.
    if kind.takes_half:
        half = _fitted(x, dims, (*points[:-1], points[-1] // 2 + 1)).to(x.dtype.to_complex())
        return table._irfft(half if kind.is_inverse else half.conj(), dims, points[-1], power)
    if kind.gives_half:
        half = table._rfft(_fitted(x, dims, points), dims, power)
        return half.conj() if kind.is_inverse else half
    return table._fft(_fitted(x, dims, points), dims, kind.is_inverse, power)


def _family(name: str, kind: _Kind, summary: str) -> tuple[Callable[..., Tensor], ...]:
    def along_one(
        input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None
    ) -> Tensor:
        if n is not None and arguments.integer(name, "n", n) < 1:
            raise RuntimeError(f"{name}: Invalid number of data points ({n}) specified")
        return _transform(name, kind, input, n, arguments.integer(name, "dim", dim), norm)

    def along_two(
        input: Tensor, s: Any = None, dim: Any = (-2, -1), norm: str | None = None
    ) -> Tensor:
        return _transform(f"{name}2", kind, input, s, dim, norm)

    def along_any(input: Tensor, s: Any = None, dim: Any = None, norm: str | None = None) -> Tensor:
        return _transform(f"{name}n", kind, input, s, dim, norm)

    along_one.__doc__ = f"{summary}\n\nIt runs along `dim`, over `n` points."
    along_two.__doc__ = f"`{name}` over two dimensions, of `s` points."
    along_any.__doc__ = f"`{name}` over the dimensions `dim`, by default all, of `s` points."
    if kind.takes_half or kind.gives_half:
        along_two.__doc__ += " Only the last is halved."
        along_any.__doc__ += " Only the last is halved."
    return (
        declare("function, out", name=name)(along_one),
        declare("function, out", name=f"{name}2")(along_two),
        declare("function, out", name=f"{name}n")(along_any),
    )


fft, fft2, fftn = _family(
    "fft", _Kind(False), "The spectrum: X[k] is the sum of x[j] * exp(-2 pi i j k / n)."
)
ifft, ifft2, ifftn = _family("ifft", _Kind(True), "The inverse of `fft`.")
rfft, rfft2, rfftn = _family(
    "rfft",
    _Kind(False, gives_half=True),
    "The first n // 2 + 1 frequencies of a real signal. The others are their conjugates.",
)
irfft, irfft2, irfftn = _family(
    "irfft",
    _Kind(True, takes_half=True),
    "The inverse of `rfft`. From m frequencies it makes 2 (m - 1) points, so pass an odd `n`.",
)
hfft, hfft2, hfftn = _family(
    "hfft",
    _Kind(False, takes_half=True),
    "The real spectrum of a Hermitian signal, from its first n // 2 + 1 points.",
)
ihfft, ihfft2, ihfftn = _family("ihfft", _Kind(True, gives_half=True), "The inverse of `hfft`.")


def _frequencies(new: Options, n: int, d: float, first: int, count: int) -> Tensor:
    if not new.dtype.is_inexact:
        raise RuntimeError(f"{new.op} needs a floating-point or complex dtype, not {new.dtype}")
    steps = table._arange(first, 1, count, dtypes.float64, new.device)
    return (steps / (n * d)).to(new.dtype)


@declare("function")
def fftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that lie `d` apart."""
    new, (n,) = Options("fftfreq", **options), arguments.size("fftfreq", (n,))
    return new.finish(ifftshift(_frequencies(new, n, d, -(n // 2), n)))


@declare("function")
def rfftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    """The frequency of each of the n // 2 + 1 results of `rfft`, for samples that lie `d` apart."""
    new, (n,) = Options("rfftfreq", **options), arguments.size("rfftfreq", (n,))
    return new.finish(_frequencies(new, n, d, 0, n // 2 + 1))


def _shifted(op: str, input: Tensor, dim: Any, sign: int) -> Tensor:
    dims = arguments.dims(op, "dim", dim, arguments.tensor(op, "input", input))
    return (
        input.roll([sign * (input._shape[d] // 2) for d in dims], dims) if dims else input.clone()
    )


@declare("function")
def fftshift(input: Tensor, dim: Any = None) -> Tensor:
    """A spectrum in the order of its frequencies, with 0 in the middle of each of `dim`."""
    return _shifted("fftshift", input, dim, 1)


@declare("function")
def ifftshift(input: Tensor, dim: Any = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", input, dim, -1)
