"""The geometry that convolution, pooling and resampling hand to their kernels."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from minitorch.core import gate
from minitorch.core.constant import Constant
from minitorch.core.shapes import Shape

Maker = TypeVar("Maker", bound=Callable[..., Any])

FILL = -1
_CACHED_BYTES = 2**25


class Window(NamedTuple):
    """On each spatial axis, tap t of output o reads o * stride + t * dilation - padding.

    `output` is given rather than derived, so the far side may be padded more or less.
    """

    input: Shape
    output: Shape
    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape

    def positions(self, axis: int) -> np.ndarray:
        """What each tap of each output reads, as (output, kernel). It may lie in the padding."""
        starts = np.arange(self.output[axis]) * self.stride[axis] - self.padding[axis]
        return starts[:, None] + np.arange(self.kernel[axis]) * self.dilation[axis]


class Run(NamedTuple):
    """`length` positions along an axis, from `start` by a `step` of 1, 0 or -1.

    A start of FILL stands for the fill value.
    """

    start: int
    length: int
    step: int = 1

    @property
    def reach(self) -> tuple[int, int]:
        """The lowest position that it reads, and how many it reads."""
        lowest = self.start - self.length + 1 if self.step < 0 else self.start
        return lowest, self.length if self.step else 1


Runs = tuple[tuple[Run, ...], ...]  # for each dimension, end to end; none has length 0


def whole(size: int) -> tuple[Run, ...]:
    """The runs that leave a dimension as it is."""
    return (Run(0, size),) if size else ()


def among_fill(before: int, kept: Run, after: int) -> tuple[Run, ...]:
    return tuple([run for run in (Run(FILL, before, 0), kept, Run(FILL, after, 0)) if run[1] > 0])


class AxisTable(Constant):
    """Output o along one axis is the sum over t of weights[o, t] * input[indices[o, t]].

    `indices` are int64, and FILL stands for the fill value. Weights of None are all 1.
    A key names a table by its identity, so whatever makes one is `cached`.
    """

    def __init__(self, input: int, indices: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.name = f"AxisTable({input} to {len(indices)})"
        self.input, self.indices, self.weights = input, indices, weights
        self.nbytes = indices.nbytes + (0 if weights is None else weights.nbytes)


class Averaging(NamedTuple):
    """Average pooling: over a sliding window, or without one over even shares of the input."""

    input: Shape
    output: Shape
    window: Window | None = None
    count_include_pad: bool = True
    divisor: int | None = None


def cached(make: Maker) -> Maker:
    """Keeps the tables that `make` returns, up to a size: one for sound is as long as that."""
    held = 0

    @functools.cache
    @functools.wraps(make)
    def tables(*args: Any) -> Any:
        nonlocal held
        made = make(*args)
        if held > _CACHED_BYTES:
            tables.cache_clear()
            gate.forget_plans()  # which hold them too
            held = 0
        parts = made if isinstance(made, tuple) else [made]
        held += sum(part.nbytes + 1024 for part in parts)  # with the objects around the arrays
        return made

    return cast(Maker, tables)
