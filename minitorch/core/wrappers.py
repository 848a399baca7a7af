"""Tensors under a transform, such as `vmap`. Each running transform is a *level*.

A *wrapped* tensor stands for its *parts*, which only lower levels may have wrapped: it is one
sample of a batch, or a value with its tangent. It has a spec and a history of its own, and the
storage of its first part. The gate hands a primitive with such operands to the highest level among
them, which calls ops on the parts. Those record their own history, for whoever differentiates from
outside the level.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from minitorch.core.callbacks import callback
from minitorch.core.modes import mode
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor

if TYPE_CHECKING:
    from minitorch.planning.op import Op
    from minitorch.rules import Result

_NO_OP = 2**64 - 1
_numbers = itertools.count()


class Wrapper(NamedTuple):
    level: Level
    parts: tuple[Tensor, ...]


class Level(ABC):
    """It runs inside its `with` block. One that starts later is higher."""

    is_batch = False  # such a level also runs the random ops that have no wrapped operand

    def __enter__(self) -> Self:
        self.number, self.is_running = next(_numbers), True
        self.outer, self._before = mode.transforms, (mode.op_began, mode.saved_tensors_hooks)
        mode.transforms = (*(self.outer or ()), self)
        # A hook from outside could not give a wrapped tensor back.
        mode.op_began, mode.saved_tensors_hooks = _NO_OP, None
        return self

    def __exit__(self, *exception: object) -> None:
        self.is_running, mode.transforms = False, self.outer
        mode.op_began, mode.saved_tensors_hooks = self._before

    @abstractmethod
    def wrap(self, *parts: Tensor) -> Tensor:
        """A new tensor with no history, which stands for these."""

    @abstractmethod
    def run(
        self, op: Op, args: tuple[Any, ...], requests: Requests, results: tuple[Result, ...]
    ) -> Any:
        """A primitive's results. `results` are what its rule says of them."""

    @abstractmethod
    def apply(self, ctx: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The outputs of a user's Function. It fills `ctx` as `forward` would."""

    @abstractmethod
    def widened(self, tensor: Tensor) -> Tensor:
        """A wrapped tensor with the same value and strides, for this level to write to."""

    @abstractmethod
    def expire(self, tensor: Tensor) -> None:
        """Unwrap a tensor that has outlived this level, or raise."""

    def like(self, part: Tensor, fresh: Tensor) -> Tensor:
        """`batched_like`, for a model with this first part."""
        return batched_like(part, fresh)

    def parts_of(self, tensor: Tensor) -> tuple[Tensor, ...] | None:
        wrapper = wrapper_of(tensor)
        return wrapper.parts if wrapper and wrapper.level is self else None

    def admit(self, target: Tensor) -> None:
        """Wrap a tensor in place, with its base. The other views follow when they are next used."""
        if self.parts_of(target) is None:
            base = _base_of(target)
            unwrapped = base._alias()
            unwrapped._edge = base._edge
            _replace(base, self.widened(unwrapped))

    def follow_parts(self, target: Tensor) -> None:
        """After a write, for which a lower level may have moved the parts to other memory."""
        base = _base_of(target)
        parts = self.parts_of(base)
        if parts and parts[0]._storage is not base._storage:
            _replace(base, self.wrap(*parts))


def _base_of(tensor: Tensor) -> Tensor:
    base = tensor._base
    return base if base is not None and base._storage is tensor._storage else tensor


def _replace(tensor: Tensor, other: Tensor) -> None:
    """It counts as a write, so that views and saved tensors notice."""
    old = tensor._version_counter
    old.version = other._version_counter.version = old.version + 1
    tensor._adopt(other)


def wrapper_of(tensor: Tensor) -> Wrapper | None:
    while (wrapper := tensor._wrapper) and not wrapper.level.is_running:
        wrapper.level.expire(tensor)
    return wrapper


def level_of(tensor: Tensor) -> Level | None:
    wrapper = wrapper_of(tensor)
    return wrapper.level if wrapper else None


def highest(levels: Iterable[Level | None]) -> Level | None:
    top = None
    for level in levels:
        if level and (top is None or level.number > top.number):
            top = level
    return top


def batched_like(model: Tensor, fresh: Tensor) -> Tensor:
    """`fresh`, with a copy for each sample of every batch that `model` is part of."""
    wrapper = wrapper_of(model)
    return wrapper.level.like(wrapper.parts[0], fresh) if wrapper else fresh


def is_batched(tensor: Tensor) -> bool:
    wrapper = wrapper_of(tensor)
    return bool(wrapper and (wrapper.level.is_batch or is_batched(wrapper.parts[0])))


def has_tangent(tensor: Tensor) -> bool:
    wrapper = wrapper_of(tensor)
    return bool(wrapper and (not wrapper.level.is_batch or has_tangent(wrapper.parts[0])))


def with_parts(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """These, and all that they stand for."""
    for tensor in tensors:
        yield tensor
        if wrapper := wrapper_of(tensor):
            yield from with_parts(wrapper.parts)


def all_samples(tensor: Tensor) -> Tensor:
    """The values under every level, with a leading dimension for each batch. They can be read."""
    wrapper = wrapper_of(tensor)
    return all_samples(wrapper.parts[0]) if wrapper else tensor


def is_tracked(tensor: Tensor) -> bool:
    """Whether reading it as numbers could lose a gradient, a tangent or a batch."""
    return tensor.requires_grad or wrapper_of(tensor) is not None


@callback
def check_readable(tensor: Tensor) -> None:
    if is_batched(tensor):
        raise RuntimeError(
            "vmap: this tensor has other values in each sample, so they cannot be read, as item(), "
            "numpy(), data-dependent control flow and ops with dynamic shapes do. Use where() or "
            "a mask instead, or return the tensor and read it outside."
        )


@callback
def check_unwrapped(tensor: Tensor) -> None:
    if wrapper_of(tensor):
        raise RuntimeError(
            "under vmap or jvp, a tensor's memory cannot be resized, shared or viewed as another "
            "dtype. Use reshape(), clone() or to()."
        )
