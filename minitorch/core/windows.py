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


def uncropped(size: int, before: int, after: int) -> int:
    return size + min(before, 0) + min(after, 0)


def padding_runs(mode: str, size: int, before: int, after: int) -> tuple[Run, ...]:
    first, kept, widest = max(-before, 0), uncropped(size, before, after), max(before, after)
    if mode == "constant" or before == after == 0:
        return among_fill(before, Run(first, kept), after)
    if (mode == "reflect" and widest >= size) or (mode == "circular" and widest > kept):
        raise RuntimeError(
            f"pad: {mode} padding ({before}, {after}) is too wide for a dimension of size {size}"
        )
    # A crop that goes beyond the input shortens the other side's margin.
    left, right = before + min(kept, 0), after + min(kept, 0)
    edges = {
        "replicate": (Run(0, left, 0), Run(size - 1, right, 0)),
        "reflect": (Run(before, left, -1), Run(size - 2 + min(kept, 0), right, -1)),
        "circular": (Run(first + kept - before, left), Run(first, right)),  # cropping comes first
    }[mode]
    return tuple([run for run in (edges[0], Run(first, kept), edges[1]) if run.length > 0])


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
