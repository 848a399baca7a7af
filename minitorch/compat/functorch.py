"""`_C._functorch`: libraries ask which transforms are running before they take a shortcut."""

import enum
from typing import NamedTuple

from minitorch.core import wrappers
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor


class TransformType(enum.Enum):
    """`Grad` is never on the stack, since it records on the ordinary tape."""

    Vmap = 1
    Grad = 2
    Jvp = 3


class _Running(NamedTuple):
    level: wrappers.Level

    def key(self) -> TransformType:
        return TransformType.Vmap if self.level.is_batch else TransformType.Jvp


def get_interpreter_stack() -> list[_Running] | None:
    return list(map(_Running, mode.transforms)) if mode.transforms else None


def are_transforms_active() -> bool:
    return bool(mode.transforms)


def is_functorch_wrapped_tensor(tensor: Tensor) -> bool:
    return wrappers.wrapper_of(tensor) is not None


is_batchedtensor = is_legacy_batchedtensor = wrappers.is_batched
