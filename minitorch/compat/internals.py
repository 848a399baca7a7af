"""`torch._C`: the few of PyTorch's private names that libraries and subclasses of Tensor need."""

from types import SimpleNamespace
from typing import Any

from minitorch import overrides
from minitorch.autograd.grad_mode import ModeChange
from minitorch.compat import accelerator
from minitorch.compat import functorch as _functorch
from minitorch.core import devices
from minitorch.core.modes import mode
from minitorch.core.torch_function import no_override
from minitorch.ops.conversion import parse_to

_are_functorch_transforms_active = _functorch.are_transforms_active
_disabled_torch_function_impl = no_override
_has_torch_function = overrides.has_torch_function
_has_torch_function_unary = overrides.has_torch_function_unary
_has_torch_function_variadic = overrides.has_torch_function_variadic


class DisableTorchFunctionSubclass(ModeChange):
    """Inside, ops do not call the `__torch_function__` of their arguments."""

    def __init__(self) -> None:
        super().__init__(subclasses_override=False)


class DisableTorchFunction(ModeChange):
    """Inside, ops call neither their arguments' `__torch_function__` nor that of a mode outside."""

    def __init__(self) -> None:
        super().__init__(subclasses_override=False, function_modes=None)


def _is_torch_function_enabled() -> bool:
    return mode.subclasses_override


def _is_torch_function_mode_enabled() -> bool:
    return bool(mode.function_modes)


def _len_torch_function_stack() -> int:
    return len(mode.function_modes or ())


def _len_torch_dispatch_stack() -> int:
    return 0


def _get_tracing_state() -> None:
    """`jit.trace` records nothing."""


def _get_accelerator() -> devices.device:
    return accelerator.current_accelerator() or devices.cpu


def _log_api_usage_once(name: str) -> None:
    """Nothing is logged."""


def _parse_to(
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    memory_format: Any = None,
) -> tuple[Any, Any, bool, Any]:
    """The arguments of `Tensor.to`, as its device, dtype, `non_blocking` and memory format."""
    non_blocking = next((flag for flag in args if isinstance(flag, bool)), non_blocking)
    return *parse_to("to", args, device, dtype), non_blocking, memory_format


_nn = SimpleNamespace(_parse_to=_parse_to)
