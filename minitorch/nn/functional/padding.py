"""Padding and cropping."""

from collections.abc import Sequence

import numpy as np

from minitorch.core.tensor import Tensor
from minitorch.core.windows import AxisTable, Run, cached, padding_runs, uncropped, whole
from minitorch.nn.functional.common import as_batch, batched_like
from minitorch.nn.functional.tables import require_room
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = ["pad"]

Margins = list[tuple[int, int]]  # (before, after) for each dimension


@cached
def _table(size: int, runs: tuple[Run, ...]) -> AxisTable:
    parts = [run.start + run.step * np.arange(run.length) for run in runs]
    return AxisTable(size, np.concatenate([np.arange(0), *parts])[:, None])


def _padded(input: Tensor, margins: Margins, mode: str, value: float) -> Tensor:
    runs = [
        padding_runs(mode, size, *margin)
        for size, margin in zip(input._shape, margins, strict=True)
    ]
    if input._is_blocked and any(map(any, margins[2:])):  # and it stays so
        require_room(input, [sum([run.length for run in along]) for along in runs[2:]])
        input = table._resample(input, tuple(map(_table, input._shape[2:], runs[2:])), value)
        if not any(map(any, margins[:2])):
            return input
        runs[2:] = map(whole, input._shape[2:])
    return table._rearrange(input, tuple(runs), value)


@declare("function")
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Widen the last dimensions. `pad` holds (before, after) pairs, last dimension first.

    A negative amount crops. The modes are "constant", "reflect", "replicate" and "circular".

    So (left, right, top, bottom) takes (..., H, W) to (..., top + H + bottom, left + W + right).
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
    kept = [uncropped(size, *margin) for size, margin in zip(old, everywhere, strict=True)]
    if min(kept if mode == "constant" else shape, default=0) < 0:
        raise RuntimeError(f"pad: {amounts} crops more than there is of shape {old}")

    if mode == "constant":
        value = 0 if value is None else arguments.number("pad", "value", value)
        arguments.check_fits("pad", value, input.dtype)
        return _padded(input, everywhere, mode, value) if any(amounts) else input.clone()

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
    images = as_batch("pad", input, rank)
    return batched_like(_padded(images, [(0, 0), (0, 0), *margins], mode, 0), input)
