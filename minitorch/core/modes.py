"""Switches that each thread has for itself (native/core/modes.h)."""

from collections.abc import Callable
from typing import Any, Protocol

from minitorch import _native
from minitorch.core.dtypes import dtype


class Modes(Protocol):
    grad_enabled: bool
    inference: bool
    autocast: dtype | None
    device: Any  # of new tensors; None is the CPU
    # (pack, unpack), through which tensors saved for backward pass
    saved_tensors_hooks: tuple[Callable[..., Any], Callable[..., Any]] | None
    function_modes: tuple[Any, ...] | None  # the TorchFunctionModes, the innermost last
    subclasses_override: bool  # whether a tensor's own __torch_function__ is called
    transforms: tuple[Any, ...] | None  # the running levels of core/wrappers.py, the highest last
    op_began: int  # under a transform, storages with a higher serial are the running op's own


mode: Modes = _native.core.mode
