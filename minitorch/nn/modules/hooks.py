"""The part of Module that calls `forward`, with the user's hooks around it."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from minitorch.autograd.hooks import RemovableHandle
from minitorch.core.nested import as_tuple
from minitorch.nn.modules.backward_hooks import BackwardWatcher, Hook

HookDict = OrderedDict[int, Any]

CALL_HOOKS = (
    "_backward_pre_hooks",
    "_backward_hooks",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
)

GLOBAL_IDS: HookDict = OrderedDict()  # of the hooks in EVERY_MODULE, so that one test finds any


def add_hook(
    hooks: HookDict, hook: Hook, prepend: bool = False, *flags: HookDict | None
) -> RemovableHandle:
    """File `hook`, and mark it in each of `flags` that is not None."""
    marked = [flag for flag in flags if flag is not None]
    handle = RemovableHandle(hooks, extra_dict=marked)
    while handle.id in hooks:  # an unpickled hook has an id from another process
        handle = RemovableHandle(hooks, extra_dict=marked)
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
            or GLOBAL_IDS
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
        return add_backward_hook(self, hook, prepend, full=True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The old form of the full hook, which sees the gradients of the last op alone."""
        return add_backward_hook(self, hook, prepend=False, full=False)


EVERY_MODULE = ModuleHooks()  # its hooks run on each module, before that module's own
vars(EVERY_MODULE).update({name: OrderedDict() for name in CALL_HOOKS}, _is_full_backward_hook=None)


def add_backward_hook(
    owner: ModuleHooks, hook: Hook, prepend: bool, full: bool, ids: HookDict | None = None
) -> RemovableHandle:
    if owner._is_full_backward_hook not in (None, full):
        raise RuntimeError("old and full backward hooks cannot be mixed. Use the full ones alone.")
    owner._is_full_backward_hook = full
    return add_hook(owner._backward_hooks, hook, prepend, ids)


class _HookedCall:
    """One call of a module that has hooks."""

    def __init__(self, module: ModuleHooks, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.owners = (EVERY_MODULE, module)
        self.output: Any = None

    def run(self) -> Any:
        pending = self._hooks("_forward_hooks")
        watcher = BackwardWatcher(self.module, self.owners)
        try:
            for entry in self._hooks("_forward_pre_hooks"):
                self._before(*entry)
            self.args = watcher.watch_inputs(self.args)
            self.output = self.module.forward(*self.args, **self.kwargs)
            pending = self._hooks("_forward_hooks")
            while pending:
                self._after(*pending.pop(0))
        except Exception:
            for owner, key, hook in pending:
                if key in owner._forward_hooks_always_called:
                    self._after(owner, key, hook)
            raise
        return watcher.watch_output(self.output)

    def _hooks(self, kind: str) -> list[tuple[ModuleHooks, int, Hook]]:
        return [(o, key, hook) for o in self.owners for key, hook in getattr(o, kind).items()]

    def _before(self, owner: ModuleHooks, key: int, hook: Hook) -> None:
        if key not in owner._forward_pre_hooks_with_kwargs:
            if (args := hook(self.module, self.args)) is not None:
                self.args = as_tuple(args)
        elif (both := hook(self.module, self.args, self.kwargs)) is not None:
            if not isinstance(both, tuple) or len(both) != 2:
                raise RuntimeError("a pre-hook with kwargs must return None or (args, kwargs)")
            self.args, self.kwargs = both

    def _after(self, owner: ModuleHooks, key: int, hook: Hook) -> None:
        kwargs = [self.kwargs] if key in owner._forward_hooks_with_kwargs else []
        if (output := hook(self.module, self.args, *kwargs, self.output)) is not None:
            self.output = output
