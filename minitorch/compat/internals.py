"""`torch._C`: the few of PyTorch's private names that a subclass of Tensor cannot do without."""

from minitorch import overrides
from minitorch.autograd.grad_mode import ModeChange
from minitorch.core.modes import mode
from minitorch.core.torch_function import no_override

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
