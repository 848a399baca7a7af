"""Padding and cropping."""

from collections.abc import Sequence

import numpy as np

from minitorch import ops
from minitorch.core import layouts
from minitorch.core.tensor import Tensor
from minitorch.core.windows import FILL, AxisTable
from minitorch.nn.functional.common import as_batch, batched_like
from minitorch.nn.functional.tables import cached, require_room
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = ["pad"]

Margins = list[tuple[int, int]]  # (before, after) for each of the last dimensions, in their order


def _kept(size: int, before: int, after: int) -> int:
    return size + min(before, 0) + min(after, 0)


@cached
def _padded_axis(mode: str, size: int, before: int, after: int) -> AxisTable:
    positions = np.arange(-before, size + after)
    widest = max(before, after)
    if mode == "constant":
        sources = np.where((positions >= 0) & (positions < size), positions, FILL)
    elif mode == "replicate":
        sources = positions.clip(0, size - 1)
    elif mode == "reflect" and widest < size:
        sources = size - 1 - abs(size - 1 - abs(positions))
    elif mode == "circular" and widest <= (kept := _kept(size, before, after)):
        first = max(-before, 0)  # cropping comes first
        sources = first + (positions - first) % max(kept, 1)
    else:
        raise RuntimeError(
            f"pad: {mode} padding ({before}, {after}) is too wide for a dimension of size {size}"
        )
    return AxisTable(size, sources[:, None])


def _resampled(input: Tensor, margins: Margins, mode: str, value: float) -> Tensor:
    axes = list(zip(input._shape[-len(margins) :], margins, strict=True))
    require_room(input, [size + before + after for size, (before, after) in axes])
    tables = tuple([_padded_axis(mode, size, *margin) for size, margin in axes])
    return table._resample(input, tables, value)


def _with_borders(input: Tensor, dim: int, before: int, after: int, value: float) -> Tensor:
    if min(before, after) < 0:
        input = input.narrow(dim, max(-before, 0), _kept(input._shape[dim], before, after))
    shape = input._shape
    first, last = (
        [input.new_full((*shape[:dim], width, *shape[dim + 1 :]), value)] if width > 0 else []
        for width in (before, after)
    )
    return ops.cat([*first, input, *last], dim)


def _constant(input: Tensor, margins: Margins, value: float) -> Tensor:
    """`margins` covers every dimension."""
    padded, is_channels_last = input, input.layout is layouts.strided and input._channels_last()
    if input._is_blocked and any(map(any, margins[2:])):
        padded, margins = _resampled(input, margins[2:], "constant", value), margins[:2]
    for dim, margin in enumerate(margins):
        if any(margin):
            padded = _with_borders(padded, dim, *margin, value)
    if is_channels_last:
        order = layouts.channels_last if input.ndim == 4 else layouts.channels_last_3d
        padded = padded.contiguous(memory_format=order)
    return input.clone() if padded is input else padded


@declare("function")
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Widen the last dimensions. `pad` holds (before, after) pairs, last dimension first.

    A negative amount crops. The modes are "constant", "reflect", "replicate" and "circular".
    """
    old, amounts = (
        arguments.tensor("pad", "input", input)._shape,
        arguments.integers("pad", "pad", pad),
    )
    if len(amounts) % 2 or len(amounts) > 2 * len(old):
        raise RuntimeError(
            f"pad: expected a pair of amounts for at most each dimension of {old}, got {amounts}"
        )
    margins = list(zip(amounts[-2::-2], amounts[::-2], strict=True))
    everywhere = [(0, 0)] * (len(old) - len(margins)) + margins
    shape = tuple([size + sum(margin) for size, margin in zip(old, everywhere, strict=True)])
    kept = [_kept(size, *margin) for size, margin in zip(old, everywhere, strict=True)]
    if min(kept if mode == "constant" else shape, default=0) < 0:
        raise RuntimeError(f"pad: {amounts} crops more than there is of shape {old}")

    if mode == "constant":
        value = 0 if value is None else arguments.number("pad", "value", value)
        arguments.check_fits("pad", value, input.dtype)
        return _constant(input, everywhere, value)

    rank = len(margins)
    if (
        mode not in ("reflect", "replicate", "circular")
        or not 1 <= len(old) - rank <= 2
        or not 1 <= rank <= 3
    ):
        raise NotImplementedError(
            f"pad: mode {mode!r} cannot pad shape {old} by {amounts}. 'reflect', 'replicate' and "
            "'circular' take a pair for each of 1 to 3 spatial dimensions; 'constant' takes any."
        )
    if value:
        raise RuntimeError(f"pad: mode {mode!r} takes no value, but got {value}")
    if mode == "replicate" or (mode == "reflect" and rank < 3):  # as PyTorch's autocast does
        (input,) = autocast.float32(input)
    return batched_like(_resampled(as_batch("pad", input, rank), margins, mode, 0), input)
