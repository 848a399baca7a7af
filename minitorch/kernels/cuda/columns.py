"""Cuts a convolution into chunks, and moves a chunk between images and the columns of a matrix."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minitorch.core.gpu import Array
from minitorch.core.shapes import Shape
from minitorch.core.windows import Window
from minitorch.kernels.cuda import geometry
from minitorch.kernels.cuda.launching import Kernel

_AXES = 3
# As columns.cuh's Axis: one pixel, under one tap.
_UNIT_AXIS = (1, 1, 1, 1, 0, 1, 0)


class Chunk(NamedTuple):
    """A box of outputs, as a convolution of its own over the box of inputs that it reads."""

    inputs: tuple[slice, ...]  # subscripts of (batch, channels, *spatial)
    outputs: tuple[slice, ...]
    window: Window


def boxes(shape: Shape, most: int) -> Iterator[list[range]]:
    """Cover a shape with boxes of at most `most` elements, cutting the outermost dimensions."""
    if 0 in shape:
        return
    cut = next(dim for dim in range(len(shape)) if math.prod(shape[dim + 1 :]) <= most)
    whole = [range(size) for size in shape[cut + 1 :]]
    step = most // math.prod(shape[cut + 1 :])
    for outer in np.ndindex(shape[:cut]):
        for start in range(0, shape[cut], step):
            part = range(start, min(start + step, shape[cut]))
            yield [*[range(position, position + 1) for position in outer], part, *whole]


def chunks(batch: int, window: Window, most_columns: int) -> Iterator[Chunk]:
    for images, *pixels in boxes((batch, *window.output), most_columns):
        reads, paddings = [], []
        for part, size, _, kernel, stride, padding, dilation in zip(pixels, *window, strict=True):
            first = part[0] * stride - padding
            last = part[-1] * stride - padding + (kernel - 1) * dilation
            reads.append(range(size)[max(first, 0) : max(last + 1, 0)])
            paddings.append(reads[-1].start - first)
        own = window._replace(
            input=tuple(map(len, reads)), output=tuple(map(len, pixels)), padding=tuple(paddings)
        )
        yield Chunk(_subscript(images, reads), _subscript(images, pixels), own)


def _subscript(images: range, pixels: list[range]) -> tuple[slice, ...]:
    first, *rest = (slice(part.start, part.stop) for part in (images, *pixels))
    return first, slice(None), *rest


def im2col(images: Array, columns: Array, window: Window) -> None:
    """Write the columns: dense, a row for each channel and tap, a column for each output."""
    _launch("im2col", columns.size // math.prod(window.kernel), images, columns, window)


def col2im(columns: Array, images: Array, window: Window) -> None:
    """Add each entry of the columns to the pixel that im2col would take it from."""
    _launch("col2im", images.size, images, columns, window)


def _launch(name: str, threads: int, images: Array, columns: Array, window: Window) -> None:
    strides = tuple([stride // images.dtype.itemsize for stride in images.strides])
    axes = list(zip(*window, strides[2:], strict=True))
    spans = [
        size + abs(padding) + outputs * stride + kernel * dilation
        for size, outputs, kernel, stride, padding, dilation, _ in axes
    ]
    reach = geometry.reach(images.shape, strides)
    index = geometry.index_type(threads, columns.size, *reach, *spans)
    body = (
        f"struct Launch : Patches<{images.dtype}, {columns.dtype}, {index}> {{\n"
        f"  MT_DEVICE void run() const {{ {name}(); }}\n}};"
    )
    words = [images.data.ptr, columns.data.ptr, threads, images.shape[0], *strides[:2]]
    words += [word for axis in [_UNIT_AXIS] * (_AXES - len(axes)) + axes for word in axis]
    Kernel(f"{name}_{images.dtype}", "columns.cuh", body).launch(threads, words)
