"""Hooks for every module at once, as profilers and debuggers want them. They run before its own."""

from minitorch.autograd.hooks import RemovableHandle
from minitorch.nn.modules.hooks import EVERY_MODULE, GLOBAL_IDS, Hook, add_backward_hook, add_hook
from minitorch.nn.modules.members import REGISTRATION_HOOKS

__all__ = [
    "register_module_backward_hook", "register_module_buffer_registration_hook",
    "register_module_forward_hook", "register_module_forward_pre_hook",
    "register_module_full_backward_hook", "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook", "register_module_parameter_registration_hook",
]  # fmt: skip


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, args)` before every `forward`. It may return other arguments."""
    return add_hook(EVERY_MODULE._forward_pre_hooks, hook, False, GLOBAL_IDS)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for every module: `hook(module, args, output)`."""
    takes_kwargs = EVERY_MODULE._forward_hooks_with_kwargs if with_kwargs else None
    always = EVERY_MODULE._forward_hooks_always_called if always_call else None
    return add_hook(EVERY_MODULE._forward_hooks, hook, False, GLOBAL_IDS, takes_kwargs, always)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, grad_output)` as backward enters any module."""
    return add_hook(EVERY_MODULE._backward_pre_hooks, hook, False, GLOBAL_IDS)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, grad_input, grad_output)` as backward leaves any module."""
    return add_backward_hook(EVERY_MODULE, hook, prepend=False, full=True, ids=GLOBAL_IDS)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """The old form of the full hook, which sees the gradients of a module's last op alone."""
    return add_backward_hook(EVERY_MODULE, hook, prepend=False, full=False, ids=GLOBAL_IDS)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` as a module gets one. It may return another."""
    return REGISTRATION_HOOKS["_parameters"].add(hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` as a module gets one. It may return another."""
    return REGISTRATION_HOOKS["_buffers"].add(hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` as a module gets one. It may return another."""
    return REGISTRATION_HOOKS["_modules"].add(hook)
