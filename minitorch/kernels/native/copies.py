"""New tensors, and copies of old ones."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core.shapes import Shape
from minitorch.core.windows import Runs
from minitorch.kernels.drafts import Argument, Draft, Place


def empty(plan: Draft, *options: object) -> None:
    plan.fits_any_size = True
    plan.result()


def arange(plan: Draft, start: Argument, step: Argument, *options: object) -> None:
    plan.add(_native.steps.arange(plan.result(), start, step))


def to_copy(plan: Draft, self: Place, *options: object) -> None:
    plan.fits_any_size = True
    plan.copy(plan.result(), self)


def reshape(plan: Draft, self: Place, shape: Shape) -> None:
    plan.copy(plan.reshaped(plan.result(), self.shape), self)


def copy_(plan: Draft, self: Place, src: Place | Argument, *options: object) -> Any:
    if isinstance(src, Place) and src.is_blocked:
        return NotImplemented  # it stays so
    plan.is_elementwise = plan.fits_any_size = True
    return plan.copy(self, src)


def zero_(plan: Draft, self: Place) -> None:
    plan.fits_any_size = True
    plan.copy(self, 0)


def cat(plan: Draft, tensors: Sequence[Place], dim: int) -> Any:
    if any(tensor.is_blocked for tensor in tensors):
        return NotImplemented
    return plan.add(_native.steps.join(plan.result(), tensors, dim))


def rearrange(plan: Draft, self: Place, runs: Runs, fill: Argument) -> Any:
    if self.is_blocked:
        return NotImplemented
    return plan.add(_native.steps.rearrange(plan.result(), self, runs, fill))


def flip(plan: Draft, self: Place, dims: Shape) -> None:
    flipped = {dim % (self.ndim or 1) for dim in dims}
    runs = [[(n - 1, n, -1) if d in flipped else (0, n, 1)] for d, n in enumerate(self.shape)]
    plan.add(_native.steps.rearrange(plan.result(), self, runs, 0))


def triangle(plan: Draft, self: Place, diagonal: int, upper: bool) -> None:
    plan.add(_native.steps.triangle(plan.result(), plan.contiguous(self), diagonal, upper))
