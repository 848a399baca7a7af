"""New tensors, and copies of old ones."""

from collections.abc import Sequence
from typing import Any

from minitorch.core.shapes import Shape
from minitorch.kernels.drafts import Argument, Draft, Place


def empty(plan: Draft, *options: object) -> None:
    plan.result()


def to_copy(plan: Draft, self: Place, *options: object) -> None:
    plan.copy(plan.result(), self)


def reshape(plan: Draft, self: Place, shape: Shape) -> None:
    plan.copy(plan.reshaped(plan.result(), self.shape), self)


def copy_(plan: Draft, self: Place, src: Place | Argument, *options: object) -> Any:
    if isinstance(src, Place) and src.is_blocked:
        return NotImplemented  # it stays so
    plan.is_elementwise = True
    return plan.copy(self, src)


def zero_(plan: Draft, self: Place) -> None:
    plan.copy(self, 0)


def cat(plan: Draft, tensors: Sequence[Place], dim: int) -> Any:
    if any(tensor.is_blocked for tensor in tensors):
        return NotImplemented
    result, start = plan.result(), 0
    for tensor in tensors:
        plan.copy(result.narrowed(dim, start, tensor.shape[dim]), tensor)
        start += tensor.shape[dim]
    return None
