"""Moving pixels between the spatial dimensions and the channels."""

import math

import numpy as np

from minitorch.core.layouts import contiguous_format
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import FILL, AxisTable, Window, cached
from minitorch.nn.functional.common import Ints, as_batch
from minitorch.nn.functional.tables import require_room
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = ["channel_shuffle", "fold", "pixel_shuffle", "pixel_unshuffle", "unfold"]


def _window(
    op: str, sizes: Shape, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Window:
    given = {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    steps = [arguments.integers(op, name, value, 2) for name, value in given.items()]
    output = []
    for size, k, s, p, d in zip(sizes, *steps, strict=True):
        room = size + 2 * p - d * (k - 1) - 1
        if min(k, s, d) < 1 or min(p, room) < 0:
            raise RuntimeError(f"{op}: no window with {given} fits an image of size {sizes}")
        output.append(room // s + 1)
    return Window(sizes, tuple(output), *steps)


@cached
def _taps(window: Window) -> tuple[AxisTable, ...]:
    """Each axis becomes (kernel, output), flattened."""
    tables = []
    for axis, size in enumerate(window.input):
        positions = window.positions(axis).T.reshape(-1, 1)
        inside = (positions >= 0) & (positions < size)
        tables.append(AxisTable(size, np.where(inside, positions, FILL)))
    return tuple(tables)


@declare("function")
def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """The windows of (N, C, H, W) as columns: (N, C * taps, windows)."""
    images = as_batch("unfold", input, 2)
    window = _window("unfold", images._shape[2:], kernel_size, dilation, padding, stride)
    (kernel_h, kernel_w), (down, across) = window.kernel, window.output
    leading = input._shape[:-2]
    require_room(images, (kernel_h * down, kernel_w * across))
    grid = table._resample(images, _taps(window), 0)
    grid = grid.reshape(*leading, kernel_h, down, kernel_w, across).transpose(-3, -2)
    return grid.reshape(*leading[:-1], leading[-1] * kernel_h * kernel_w, down * across)


@declare("function")
def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Add columns back into an image of `output_size`: the transpose of `unfold`.

    Input (N, C * taps, patches) gives (N, C, *output_size), where taps is the kernel's area.
    """
    columns, sizes = (
        as_batch("fold", input, 1),
        arguments.integers("fold", "output_size", output_size, 2),
    )
    window = _window("fold", sizes, kernel_size, dilation, padding, stride)
    (kernel_h, kernel_w), (down, across) = window.kernel, window.output
    channels, spare = divmod(columns._shape[1], kernel_h * kernel_w)
    if spare or columns._shape[2] != down * across:
        raise RuntimeError(
            f"fold: expected input (N, C * {kernel_h * kernel_w}, {down * across}) for kernel "
            f"{window.kernel} and output_size {sizes}, but got {input._shape}"
        )
    leading = (len(columns), channels)
    grid = columns.reshape(*leading, kernel_h, kernel_w, down, across).transpose(-3, -2)
    grid = grid.reshape(*leading, kernel_h * down, kernel_w * across)
    images = table._resample_backward(grid, _taps(window))
    return images if input.ndim == 3 else images.squeeze(0)


def _rearranged(input: Tensor, split: Shape, order: Shape, merged: Shape) -> Tensor:
    """A copy with the last three dimensions split into five, put in `order` and merged again."""
    leading = input._shape[:-3]
    parts = input.reshape(math.prod(leading), *split).permute(0, *(1 + dim for dim in order))
    return parts.clone(memory_format=contiguous_format).reshape(leading + merged)


@declare("function")
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(..., C * r * r, H, W) to (..., C, H * r, W * r)"""
    r = arguments.integer("pixel_shuffle", "upscale_factor", upscale_factor)
    if input.ndim < 3 or r < 1 or input._shape[-3] % (r * r):
        raise RuntimeError(
            f"pixel_shuffle: the square of the factor {r} must divide C in (..., C, H, W), "
            f"but the shape is {input._shape}"
        )
    c, (h, w) = input._shape[-3] // (r * r), input._shape[-2:]
    return _rearranged(input, (c, r, r, h, w), (0, 3, 1, 4, 2), (c, h * r, w * r))


@declare("function")
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """(..., C, H * r, W * r) to (..., C * r * r, H, W)"""
    r = arguments.integer("pixel_unshuffle", "downscale_factor", downscale_factor)
    if input.ndim < 3 or r < 1 or input._shape[-2] % r or input._shape[-1] % r:
        raise RuntimeError(
            f"pixel_unshuffle: the factor {r} must divide H and W in (..., C, H, W), "
            f"but the shape is {input._shape}"
        )
    c, h, w = input._shape[-3], input._shape[-2] // r, input._shape[-1] // r
    return _rearranged(input, (c, h, r, w, r), (0, 2, 4, 1, 3), (c * r * r, h, w))


@declare("function")
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the channels of `groups` groups.

    Input (N, C, *spatial) keeps its shape. `groups` must divide C.
    """
    if input.ndim < 3 or groups < 1 or input._shape[1] % groups:
        raise RuntimeError(
            f"channel_shuffle: groups={groups} must divide C in (N, C, ...), "
            f"but the shape is {input._shape}"
        )
    grouped = input.unflatten(1, (groups, input._shape[1] // groups))
    return grouped.transpose(1, 2).clone(memory_format=contiguous_format).flatten(1, 2)
