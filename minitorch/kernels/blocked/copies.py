"""Copies that keep blocked data blocked."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.layouts import BLOCK
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.blocked.places import lanes, new_lanes
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.marks import any_dtype


def to_copy(plan: Draft, self: Place, *options: Any) -> Any:
    return plan.copy(new_lanes(plan), lanes(plan, self)) if self.is_blocked else NotImplemented


@any_dtype
def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> Any:
    return copying.assign(self, src) if self._blocked() else NotImplemented


@any_dtype
def fill_(self: Tensor, value: Tensor | Number) -> Any:
    if not (blocked := self._blocked()):
        return NotImplemented
    copying.fill(blocked.writable(), value)
    return blocked.clear_padding()


@any_dtype
def zero_(self: Tensor) -> Any:
    return fill_(self, 0)


def cat(plan: Draft, tensors: Sequence[Place], dim: int) -> Any:
    in_blocks = dim != 1 or not any(place.shape[1] % BLOCK for place in tensors[:-1])
    if not any(place.is_blocked for place in tensors) or not _can_move(tensors[0], in_blocks):
        return NotImplemented
    result, first = new_lanes(plan), 0
    for place in tensors:
        values = lanes(plan, place)
        count = values.shape[dim] if in_blocks else place.shape[1]
        if in_blocks:
            plan.copy(result.narrowed(dim, first, count), values)
        else:
            plan.add(_native.steps.copy_channels(result, first, values, 0, count))
        first += count
    return None


def channels(plan: Draft, self: Place, first: int, count: int) -> Any:
    in_blocks = first % BLOCK == 0 and (count % BLOCK == 0 or first + count == self.shape[1])
    if not self.is_blocked or not _can_move(self, in_blocks):
        return NotImplemented
    values, result = lanes(plan, self), new_lanes(plan)
    if in_blocks:
        return plan.copy(result, values.narrowed(1, first // BLOCK, result.shape[1]))
    return plan.add(_native.steps.copy_channels(result, 0, values, first, count))


def _can_move(place: Place, in_blocks: bool) -> bool:
    """Only float32 has a kernel that shifts lanes."""
    return in_blocks or place.dtype is dtypes.float32
