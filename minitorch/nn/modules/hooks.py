"""The part of Module that calls `forward`, with the user's hooks around it."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from minitorch.autograd.hooks import RemovableHandle
from minitorch.core.nested import as_tuple
from minitorch.nn.modules.backward_hooks import BackwardWatcher, Hook

HookDict = OrderedDict[int, Any]


def add_hook(
    hooks: HookDict, hook: Hook, prepend: bool = False, *flags: HookDict | None
) -> RemovableHandle:
    """File `hook`, and mark it in each of `flags` that is not None."""
    marked = [flag for flag in flags if flag is not None]
    handle = RemovableHandle(hooks, *marked)
    while handle.id in hooks:  # an unpickled hook has an id from another process
        handle = RemovableHandle(hooks, *marked)
    hooks[handle.id] = hook
    hooks.move_to_end(handle.id, last=not prepend)
    for flag in marked:
        flag[handle.id] = True
    return handle


class ModuleHooks:
    """Calling a module runs `forward` between its hooks."""

    forward: Callable[..., Any]
    _forward_pre_hooks: HookDict
    _forward_pre_hooks_with_kwargs: HookDict
    _forward_hooks: HookDict
    _forward_hooks_with_kwargs: HookDict
    _forward_hooks_always_called: HookDict
    _backward_pre_hooks: HookDict
    _backward_hooks: HookDict
    _is_full_backward_hook: bool | None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call_impl(*args, **kwargs)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_pre_hooks
            or self._forward_hooks
            or self._backward_pre_hooks
            or self._backward_hooks
        ):
            return _HookedCall(self, args, kwargs).run()
        return self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. It may return other arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and may return both.
        """
        takes_kwargs = self._forward_pre_hooks_with_kwargs if with_kwargs else None
        return add_hook(self._forward_pre_hooks, hook, prepend, takes_kwargs)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return another output.

        `with_kwargs` adds `kwargs` after `args`. With `always_call` it runs after an error too.
        """
        takes_kwargs = self._forward_hooks_with_kwargs if with_kwargs else None
        always = self._forward_hooks_always_called if always_call else None
        return add_hook(self._forward_hooks, hook, prepend, takes_kwargs, always)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` as backward enters. It may return other gradients."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` as backward leaves the module.

        It may return another `grad_input`.
        """
        return _add_backward_hook(self, hook, prepend, full=True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The old form of the full hook, which sees the gradients of the last op alone."""
        return _add_backward_hook(self, hook, prepend=False, full=False)


def _add_backward_hook(
    module: ModuleHooks, hook: Hook, prepend: bool, full: bool
) -> RemovableHandle:
    if module._is_full_backward_hook not in (None, full):
        raise RuntimeError("one module cannot have both old and full backward hooks")
    module._is_full_backward_hook = full
    return add_hook(module._backward_hooks, hook, prepend)


class _HookedCall:
    """One call of a module that has hooks."""

    def __init__(self, module: ModuleHooks, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.output: Any = None

    def run(self) -> Any:
        module = self.module
        pending = dict(module._forward_hooks)
        watcher = BackwardWatcher(module)
        try:
            for key, hook in tuple(module._forward_pre_hooks.items()):
                self._before(key, hook)
            self.args = watcher.watch_inputs(self.args)
            self.output = module.forward(*self.args, **self.kwargs)
            pending = dict(module._forward_hooks)
            for key in list(pending):
                self._after(key, pending.pop(key))
        except Exception:
            for key, hook in pending.items():
                if key in module._forward_hooks_always_called:
                    self._after(key, hook)
            raise
        return watcher.watch_output(self.output)

    def _before(self, key: int, hook: Hook) -> None:
        if key not in self.module._forward_pre_hooks_with_kwargs:
            if (args := hook(self.module, self.args)) is not None:
                self.args = as_tuple(args)
        elif (both := hook(self.module, self.args, self.kwargs)) is not None:
            if not isinstance(both, tuple) or len(both) != 2:
                raise RuntimeError("a pre-hook with kwargs must return None or (args, kwargs)")
            self.args, self.kwargs = both

    def _after(self, key: int, hook: Hook) -> None:
        kwargs = [self.kwargs] if key in self.module._forward_hooks_with_kwargs else []
        if (output := hook(self.module, self.args, *kwargs, self.output)) is not None:
            self.output = output
