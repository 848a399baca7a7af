"""Sampling images at computed positions. A grid holds (x, y) or (x, y, z), each from -1 to 1."""

import functools
import itertools
from collections.abc import Sequence

from minitorch import ops
from minitorch.core.layouts import contiguous_format
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import rounds_once
from minitorch.nn.functional.tables import require_room
from minitorch.ops.declaration import declare
from minitorch.planning import autocast

__all__ = ["affine_grid", "grid_sample"]

_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
_SLOPE = -0.75  # of the cubic kernel, at distance 1


@declare("function")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid that the matrices `theta` make of an output of `size`, (N, C, *spatial).

    Theta (N, 2, 3) gives a grid (N, H, W, 2), and theta (N, 3, 4) a grid (N, D, H, W, 3).
    """
    rank = len(size) - 2
    if rank not in (2, 3) or theta._shape != (size[0], rank, rank + 1):
        raise ValueError(
            "affine_grid: expected theta (N, 2, 3) with a 4D size or (N, 3, 4) with a 5D size, "
            f"but got {theta._shape} and {tuple(size)}"
        )
    require_room(theta, size[2:])
    ends = [1 if align_corners and count > 1 else 1 - 1 / count for count in size[2:]]
    axes = [
        ops.linspace(-end, end, count, dtype=theta.dtype, device=theta.device)
        for end, count in zip(ends, size[2:], strict=True)
    ]
    coordinates = ops.meshgrid(axes, indexing="ij")[::-1]
    points = ops.stack([*coordinates, ops.ones_like(coordinates[0])], -1)
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, size[2:])


def _reflected(positions: Tensor, start: float, span: int) -> Tensor:
    """Folded into [start, start + span], as by a mirror at each end."""
    return start + span - ((positions - start) % (2 * max(span, 1)) - span).abs()


def _within(positions: Tensor, first: float, last: float) -> Tensor:
    """Clamped, with NaN at `first`, and no gradient at either end."""
    return positions.where(positions > first, first).masked_fill(positions >= last, last)


def _cubic_weights(t: Tensor) -> list[Tensor]:
    """Keys' kernel, for the pixels at -1, 0, 1 and 2 and a position t between 0 and 1."""
    near = [((_SLOPE + 2) * x - (_SLOPE + 3)) * x * x + 1 for x in (t, 1 - t)]
    return [_SLOPE * t * (1 - t) ** 2, *near, _SLOPE * (1 - t) * t * t]


def _taps(
    coordinates: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """The pixels to read along one axis, their weights, and which of them count."""
    start, span = (0, size - 1) if align_corners else (-0.5, size)
    positions = start + (coordinates + 1) / 2 * span
    if padding_mode == "reflection":
        positions = _reflected(positions, start, span)
    # The cubic kernel pads each pixel that it reads, and the others move the position inside.
    margin = 3 if padding_mode == "zeros" or mode == "bicubic" else 0
    positions = _within(positions, -margin, size - 1 + margin)
    below = positions.detach().floor()
    if mode == "nearest":
        taps = [(positions.round(), ops.ones_like(positions))]
    elif mode == "bilinear":
        taps = [(below, below + 1 - positions), (below + 1, positions - below)]
    else:
        taps = [(below + i, w) for i, w in enumerate(_cubic_weights(positions - below), start=-1)]
        if padding_mode == "reflection":
            taps = [(_reflected(pixels, start, span), weights) for pixels, weights in taps]
        if padding_mode != "zeros":
            taps = [(pixels.clamp(0, size - 1), weights) for pixels, weights in taps]
    return [
        (pixels.long().clamp(0, size - 1), weights, (pixels >= 0) & (pixels < size))
        for pixels, weights in taps
    ]


@declare("function")
@rounds_once
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read (N, C, *spatial) at each point of `grid`, (N, *output, 2 or 3), into (N, C, *output).

    `mode` is "bilinear", "nearest", or for images "bicubic". Beyond the edge, `padding_mode` gives
    "zeros", the "border", or its "reflection".
    """
    if mode not in _MODES or padding_mode not in _PADDINGS:
        raise ValueError(
            f"grid_sample: expected a mode of {_MODES} and a padding_mode of {_PADDINGS}, but got "
            f"{mode!r} and {padding_mode!r}"
        )
    if mode == "bicubic" and input.ndim != 4:
        raise RuntimeError(f"grid_sample: 'bicubic' needs input (N, C, H, W), not {input._shape}")
    rank = input.ndim - 2
    if rank not in (2, 3) or (grid.ndim, len(grid), grid.size(-1)) != (rank + 2, len(input), rank):
        raise RuntimeError(f"grid_sample: grid {grid._shape} does not fit input {input._shape}")
    input, grid = autocast.float32(input, grid)
    axes = [
        _taps(coordinates, size, mode, padding_mode, bool(align_corners))
        for coordinates, size in zip(grid.unbind(-1)[::-1], input._shape[2:], strict=True)
    ]
    images = input.movedim(1, -1)
    samples = ops.arange(len(input), device=input.device).reshape(-1, *[1] * rank)
    terms = []
    for corner in itertools.product(*axes):
        pixels, weights, inside = zip(*corner, strict=True)
        weight = functools.reduce(ops.mul, weights).unsqueeze(-1)
        is_inside = functools.reduce(ops.logical_and, inside).unsqueeze(-1)
        terms.append(images[(samples, *pixels)].where(is_inside, 0) * weight.where(is_inside, 0))
    return sum(terms[1:], terms[0]).movedim(-1, 1).clone(memory_format=contiguous_format)
