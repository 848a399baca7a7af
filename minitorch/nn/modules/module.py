"""Module, the base of every layer and model. See also members.py, hooks.py and state.py."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self

from minitorch.autograd import no_grad
from minitorch.autograd.leaves import clear_grads
from minitorch.core import dtypes, layouts
from minitorch.core.devices import Device, resolve_gpu
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.global_hooks import *  # noqa: F403  # PyTorch has them here
from minitorch.nn.modules.hooks import CALL_HOOKS, ModuleHooks
from minitorch.nn.modules.members import REGISTRIES
from minitorch.nn.modules.state import ModuleState, _IncompatibleKeys
from minitorch.ops.conversion import parse_to
from minitorch.ops.creation import empty_like

__all__ = ["Module", "_IncompatibleKeys"]

_HOOK_DICTS = (
    *CALL_HOOKS,
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def _empty_state() -> dict[str, Any]:
    return {
        "training": True,
        **{name: {} for name in REGISTRIES},
        "_non_persistent_buffers_set": set(),
        "_is_full_backward_hook": None,
        **{name: OrderedDict() for name in _HOOK_DICTS},
    }


def _no_forward(self: Module, *args: Any, **kwargs: Any) -> Any:
    """Compute the output. Every subclass that is called defines this."""
    raise NotImplementedError(f"{type(self).__name__} is missing the required forward() method")


class Module(ModuleState, ModuleHooks):
    """Subclass it, assign layers and parameters in `__init__`, and define `forward`."""

    training: bool
    call_super_init = False  # whether `__init__` goes on to a base class that follows Module
    forward: Callable[..., Any] = _no_forward

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(_empty_state())
        if self.call_super_init:
            super().__init__(*args, **kwargs)
        elif args or kwargs:
            given = [*args, *kwargs]
            raise TypeError(f"{type(self).__name__}.__init__ takes no arguments, but got {given}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self).copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = vars(self)
        attributes.update(_empty_state() | attributes | dict(state))  # older pickles lack some
        # Version 0.1 also kept each member as an attribute, which a `__getstate__` could store.
        for registry in REGISTRIES:
            for name, member in attributes[registry].items():
                if name in attributes and attributes[name] is member:
                    del attributes[name]

    def train(self, mode: bool = True) -> Self:
        """Put this module and all below it into training mode, or with False out of it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be a bool, but got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Leave training mode: dropout stops, and batch norm uses its running statistics."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw, or with False freeze, every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        clear_grads(self.parameters(), set_to_none)

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on every module below this one, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters keep their identity, so ties and optimizers hold."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is not None:
                _convert_in_place(parameter, fn)
                if parameter.grad is not None:
                    _convert_in_place(parameter.grad, fn)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    def to(
        self,
        *args: Any,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        non_blocking: bool = False,
        memory_format: layouts.memory_format | None = None,
    ) -> Self:
        """Change the device, the dtype of the floats, or the memory format of the 4-D or 5-D."""
        target, dtype = parse_to("to", args, device, dtype)
        if dtype is not None and not dtype.is_inexact:
            raise TypeError(
                f"Module.to takes only floating-point or complex dtypes, but got {dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            return tensor.to(
                device=target,
                non_blocking=non_blocking,
                dtype=dtype if tensor.dtype.is_inexact else None,
                memory_format=memory_format if tensor.ndim in (4, 5) else None,
            )

        return self._apply(convert)

    def type(self, dst_type: Any) -> Self:
        """Convert every parameter and buffer, the integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Convert the floats to float32."""
        return self._apply(_floats_to(dtypes.float32))

    def double(self) -> Self:
        """Convert the floats to float64."""
        return self._apply(_floats_to(dtypes.float64))

    def half(self) -> Self:
        """Convert the floats to float16."""
        return self._apply(_floats_to(dtypes.float16))

    def bfloat16(self) -> Self:
        """Convert the floats to bfloat16."""
        return self._apply(_floats_to(dtypes.bfloat16))

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Device = None) -> Self:
        """Move to the GPU."""
        gpu = resolve_gpu("cuda", device)
        return self._apply(lambda tensor: tensor.to(gpu))

    def to_empty(self, *, device: Device, recurse: bool = True) -> Self:
        """Give every parameter and buffer new memory on `device`, without copying its values."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse)

    def share_memory(self) -> Self:
        """Move the parameters and buffers into memory that child processes share."""
        return self._apply(Tensor.share_memory_)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: modules always run eagerly."""

    def extra_repr(self) -> str:
        """Override this to show the module's options when it is printed."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return outline(self, [f"({name}): {child!r}" for name, child in self._modules.items()])


def outline(module: Module, children: list[str]) -> str:
    """A module's repr, given the lines for its children."""
    options = module.extra_repr()
    if not children and "\n" not in options:
        return f"{module._get_name()}({options})"
    body = "\n".join([options, *children] if options else children).replace("\n", "\n  ")
    return f"{module._get_name()}(\n  {body}\n)"


def _floats_to(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    return lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor


def _convert_in_place(tensor: Tensor, convert: Callable[[Tensor], Tensor]) -> None:
    with no_grad():
        converted = convert(tensor)
    if converted is not tensor:
        tensor.data = converted
