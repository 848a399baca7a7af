"""A sliding window, one tap at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from minitorch.core.gpu import module_of
from minitorch.core.shapes import Shape
from minitorch.core.windows import Window


def trailing(items: Iterable[Any]) -> Any:
    """A subscript for the last dimensions."""
    return (..., *items)


def padded_canvas(leading: Shape, window: Window, fill: Any, like: np.ndarray) -> np.ndarray:
    """An array with room for the input and for all that the taps read around it."""
    sizes = [
        max(padding + size, (outputs - 1) * stride + (kernel - 1) * dilation + 1)
        for size, outputs, kernel, stride, padding, dilation in zip(*window, strict=True)
    ]
    return module_of(like).full((*leading, *sizes), fill, like.dtype)


def interior(canvas: np.ndarray, window: Window) -> np.ndarray:
    spans = zip(window.padding, window.input, strict=True)
    return canvas[trailing(slice(padding, padding + size) for padding, size in spans)]


def padded(input: np.ndarray, window: Window, fill: Any = 0) -> np.ndarray:
    canvas = padded_canvas(input.shape[: -len(window.input)], window, fill, input)
    interior(canvas, window)[...] = input
    return canvas


def taps(canvas: np.ndarray, window: Window) -> Iterator[tuple[Any, np.ndarray]]:
    """Each tap as a subscript, row by row, with the view of the canvas that it reads."""
    for tap in np.ndindex(*window.kernel):
        axes = zip(tap, window.dilation, window.stride, window.output, strict=True)
        yield trailing(tap), canvas[trailing(slice(t * d, t * d + s * n, s) for t, d, s, n in axes)]
