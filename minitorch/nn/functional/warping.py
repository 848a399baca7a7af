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


@declare("function")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid that the matrices `theta` make of an output of `size`, (N, C, *spatial)."""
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


def _positions(coordinates: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """In pixels, and finite. Unless the padding is zeros, they are brought inside the image."""
    start, span = (0, size - 1) if align_corners else (-0.5, size)
    shares = (coordinates + 1) / 2
    if padding_mode == "reflection":
        shares = 1 - (shares % 2 - 1).abs()
    positions = start + shares * span
    first, last = (-2, size + 1) if padding_mode == "zeros" else (0, size - 1)
    return positions.where(positions > first, first).masked_fill(positions >= last, last)


def _taps(positions: Tensor, size: int, mode: str) -> list[tuple[Tensor, Tensor, Tensor]]:
    """The pixels to read along one axis, their weights, and which of them are in the image."""
    if mode == "nearest":
        taps = [(positions.round(), ops.ones_like(positions))]
    else:
        below = positions.detach().floor()
        taps = [(below, below + 1 - positions), (below + 1, positions - below)]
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
    """Read (N, C, *spatial) at each point of `grid`, (N, *output, 2 or 3)."""
    if mode == "bicubic":
        raise NotImplementedError("grid_sample: mode 'bicubic' is not supported. Use 'bilinear'.")
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(
            "grid_sample: expected mode 'bilinear' or 'nearest' and padding_mode 'zeros', 'border' "
            f"or 'reflection', but got {mode!r} and {padding_mode!r}"
        )
    rank = input.ndim - 2
    if rank not in (2, 3) or (grid.ndim, len(grid), grid.size(-1)) != (rank + 2, len(input), rank):
        raise RuntimeError(f"grid_sample: grid {grid._shape} does not fit input {input._shape}")
    input, grid = autocast.float32(input, grid)
    axes = [
        _taps(_positions(coordinates, size, padding_mode, bool(align_corners)), size, mode)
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
