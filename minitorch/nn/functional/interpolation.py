"""Resizing images. Every mode is a table of input positions and weights for each axis."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import FILL, Averaging, AxisTable, cached
from minitorch.nn.functional.common import Ints
from minitorch.nn.functional.tables import require_room
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Filter = Callable[[np.ndarray], np.ndarray]  # from distances to weights


def _triangle(distance: np.ndarray) -> np.ndarray:
    return np.maximum(1 - distance, 0)


def _cubic(distance: np.ndarray, slope: float) -> np.ndarray:
    """Keys' kernel, whose slope at distance 1 is `slope`."""
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _lanczos(distance: np.ndarray) -> np.ndarray:
    return np.where(distance < 3, np.sinc(distance) * np.sinc(distance / 3), 0)


_COPYING = {"nearest": 0.0, "nearest-exact": 0.5}  # where in an output pixel each one looks
_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


def _filter(mode: str, antialias: bool) -> tuple[Filter, int]:
    """The filter, and how far it reaches."""
    if mode == "bicubic":
        return functools.partial(_cubic, slope=-0.5 if antialias else -0.75), 2
    return (_lanczos, 3) if mode == "lanczos" else (_triangle, 1)


def _in_16_bits(weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's weights, summed at their `places` in it, as PyTorch rounds them for bytes."""
    summed = np.zeros_like(weights)
    np.add.at(summed, (np.arange(len(weights))[:, None], places), weights)
    unit = max(2**bits for bits in range(23) if summed.max() * 2**bits + 0.5 < 2**15)
    return np.trunc(summed * unit + np.copysign(0.5, summed)) / unit


@cached
def _axis(
    mode: str,
    size: int,
    outputs: int,
    factor: float | None,
    align_corners: bool,
    antialias: bool,
    real: type[np.floating],
    for_bytes: bool,
) -> AxisTable:
    """`real` is the precision of the positions. It decides which pixel is nearest at a tie."""
    pixels = np.arange(outputs, dtype=real)
    if align_corners:
        step = real(size - 1) / max(outputs - 1, 1) if outputs > 1 else real(0)
    else:
        step = real(1 / factor) if factor else real(size) / outputs
    if mode == "nearest" and outputs in (size, 2 * size):  # whatever factor led to that size
        step = real(size) / outputs
    if mode in _COPYING:
        nearest = ((pixels + _COPYING[mode]) * step).astype(np.float32).astype(np.int64)
        return AxisTable(size, np.minimum(nearest, size - 1)[:, None])

    weigh, reach = _filter(mode, antialias)
    if outputs == size and (reach == 1 or antialias):
        return AxisTable(size, np.arange(size)[:, None])
    centres = pixels * step if align_corners and not antialias else (pixels + 0.5) * step - 0.5
    stretch = max(float(step), 1.0) if antialias else 1.0
    radius = math.ceil(reach * stretch)
    taps = np.floor(centres).astype(np.int64)[:, None] + np.arange(1 - radius, radius + 1)
    weights = weigh(abs(taps - centres[:, None]) / stretch)
    if antialias:  # the filter ends at the border, where the plain one repeats the last pixel
        weights *= (taps >= 0) & (taps < size)
        weights /= weights.sum(1, keepdims=True)
    if for_bytes:
        weights = _in_16_bits(weights, taps.clip(0, size - 1) - taps[:, :1])
    # A pixel with no weight is not read, for it may be inf or NaN.
    return AxisTable(size, np.where(weights == 0, FILL, taps.clip(0, size - 1)), weights)


def _one_for_each_axis(name: str, value: Any, convert: Any, sizes: Shape) -> tuple[Any, ...]:
    if isinstance(value, list | tuple) and len(value) != len(sizes):
        raise ValueError(
            f"interpolate: {name} {value} needs one number for each of the spatial sizes {sizes}"
        )
    return arguments.sequence("interpolate", name, value, convert, len(sizes))


def _check_mode(mode: str, shape: Shape, align_corners: bool | None, antialias: bool) -> None:
    op, rank = "interpolate", len(shape) - 2
    if align_corners is not None and mode not in _RANKS:
        raise ValueError(f"{op}: align_corners is for the modes {list(_RANKS)}, not {mode!r}")
    if antialias and not _RANKS.get(mode) == rank == 2:
        raise ValueError(f"{op}: antialias is for 'bilinear', 'bicubic' and 'lanczos' in 4D")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError(f"{op}: 'lanczos' needs antialias=True, and no align_corners")
    modes = [*_COPYING, "area", *(name for name in _RANKS if _RANKS[name] == rank)]
    if not 1 <= rank <= 3 or mode not in modes:
        raise NotImplementedError(
            f"{op}: expected input (N, C, *spatial) with 1 to 3 spatial dimensions and one of the "
            f"modes {modes}, but got shape {shape} and {mode!r}"
        )


@declare("function")
def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize (N, C, *spatial) to `size`, or by `scale_factor`.

    The modes are "nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "lanczos"
    and "trilinear". `antialias` widens the filter when shrinking, as Pillow does.
    """
    op = "interpolate"
    sizes = arguments.tensor(op, "input", input)._shape[2:]
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        raise ValueError(f"{op}: give either size, or scale_factor (which may be recomputed)")
    factors: Sequence[float | None] = [None] * len(sizes)
    if size is not None:
        outputs = _one_for_each_axis("size", size, arguments.integer, sizes)
    else:
        given = _one_for_each_axis("scale_factor", scale_factor, arguments.real, sizes)
        outputs = tuple([int(old * factor) for old, factor in zip(sizes, given, strict=True)])
        factors = factors if recompute_scale_factor else given
    _check_mode(mode, input._shape, align_corners, antialias)
    if min(sizes + outputs) < 1:
        raise RuntimeError(f"{op}: sizes must be positive, but got {sizes} to resize to {outputs}")
    if input.dtype is not dtypes.uint8 or mode == "area":
        dtypes.require(op, input.dtype, "float")
    require_room(input, outputs)
    if mode == "area":
        return table._avg_pool(input, Averaging(sizes, outputs))

    blends_bytes = input.dtype is dtypes.uint8 and mode in _RANKS
    real = np.float64 if input.dtype is dtypes.float64 or blends_bytes else np.float32
    options: Any = (bool(align_corners), bool(antialias), real, blends_bytes)
    tables = [_axis(mode, *axis, *options) for axis in zip(sizes, outputs, factors, strict=True)]
    if not blends_bytes:
        return table._resample(input, tuple(tables), 0)
    for dim in reversed(range(len(sizes))):  # bytes are rounded after each axis
        one = [_axis("nearest", size, size, None, *options) for size in input._shape[2:]]
        one[dim] = tables[dim]
        input = (table._resample(input.float(), tuple(one), 0) + 0.5).clamp(0, 255).byte()
    return input


upsample = interpolate


@declare("function")
def upsample_nearest(input: Tensor, size: Ints | None = None, scale_factor: Any = None) -> Tensor:
    """The old name for `interpolate` of (N, C, *spatial) by repeating pixels."""
    return interpolate(input, size, scale_factor, "nearest")


@declare("function")
def upsample_bilinear(input: Tensor, size: Ints | None = None, scale_factor: Any = None) -> Tensor:
    """The old name for bilinear `interpolate` of (N, C, H, W) with aligned corners."""
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)
