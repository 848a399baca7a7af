"""The part of Module that calls `forward`, with the user's hooks around it and its backward."""

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from minitorch.autograd import Function, is_grad_enabled
from minitorch.autograd.hooks import RemovableHandle
from minitorch.core.tensor import Tensor

Hook = Callable[..., Any]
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
        return self._add_backward_hook(hook, prepend, full=True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The old form of the full hook, which sees the gradients of the last op alone."""
        return self._add_backward_hook(hook, prepend=False, full=False)

    def _add_backward_hook(self, hook: Hook, prepend: bool, full: bool) -> RemovableHandle:
        if self._is_full_backward_hook not in (None, full):
            raise RuntimeError("one module cannot have both old and full backward hooks")
        self._is_full_backward_hook = full
        return add_hook(self._backward_hooks, hook, prepend)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _needs_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


class _HookedCall:
    """One call of a module that has hooks."""

    def __init__(self, module: ModuleHooks, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.output: Any = None

    def run(self) -> Any:
        module = self.module
        pending = dict(module._forward_hooks)
        watcher = _BackwardWatcher(module)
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
                self.args = _as_tuple(args)
        elif (both := hook(self.module, self.args, self.kwargs)) is not None:
            if not isinstance(both, tuple) or len(both) != 2:
                raise RuntimeError("a pre-hook with kwargs must return None or (args, kwargs)")
            self.args, self.kwargs = both

    def _after(self, key: int, hook: Hook) -> None:
        kwargs = [self.kwargs] if key in self.module._forward_hooks_with_kwargs else []
        if (output := hook(self.module, self.args, *kwargs, self.output)) is not None:
            self.output = output


class _Gate(Function):
    """Lets values through unchanged, and their gradients through `on_gradients`."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Hook, zeros_if_unused: bool, *values: Any) -> Any:
        ctx.on_gradients = on_gradients
        ctx.set_materialize_grads(zeros_if_unused)
        ctx.mark_non_differentiable(*(value for value in values if not _needs_grad(value)))
        return values

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        return None, None, *ctx.on_gradients(grads)


class _BackwardWatcher:
    """Runs the backward hooks of one call, from a gate on its inputs and one on its outputs."""

    def __init__(self, module: ModuleHooks) -> None:
        self.module = module
        hooks = list(module._backward_hooks.values())
        self.hooks, self.old_hooks = (hooks, []) if module._is_full_backward_hook else ([], hooks)
        self.pre_hooks = list(module._backward_pre_hooks.values())
        self.active = is_grad_enabled() and bool(self.hooks or self.pre_hooks)
        self.grad_output: tuple[Any, ...] | None = None
        self.input_count = 0
        self.has_input_gate = False
        self.versions: list[tuple[Any, int]] = []

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.active:
            return args
        self.input_count = len(args)
        self.versions = [(x._storage, x._version) for x in args if _needs_grad(x)]
        self.has_input_gate = bool(self.versions)
        return _Gate.apply(self._leave, True, *args)

    def watch_output(self, output: Any) -> Any:
        if self.old_hooks:
            self._watch_last_op(output)
        if not self.active:
            return output
        versions, self.versions = self.versions, []
        if any(storage.version != version for storage, version in versions):
            raise RuntimeError(
                f"{type(self.module).__name__} has a full backward hook, so it may not change "
                "its input in place. Use inplace=False, or give it a clone."
            )
        gated = _Gate.apply(self._enter, False, *_as_tuple(output))
        if not isinstance(output, tuple):
            return gated[0]
        return gated if type(output) is tuple else type(output)(*gated)

    def _watch_last_op(self, output: Any) -> None:
        first = next((value for value in _as_tuple(output) if _needs_grad(value)), None)
        if first is not None and first.grad_fn is not None:
            for hook in self.old_hooks:
                first.grad_fn.register_hook(functools.partial(hook, self.module))

    def _enter(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        self.grad_output = grads = self._through(self.pre_hooks, grads)
        if not self.has_input_gate:
            self._leave((None,) * self.input_count)
        return grads

    def _leave(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        return grads if grad_output is None else self._through(self.hooks, grads, grad_output)

    def _through(self, hooks: list[Hook], grads: tuple[Any, ...], *extra: Any) -> tuple[Any, ...]:
        for hook in hooks:
            if (changed := hook(self.module, grads, *extra)) is None:
                continue
            if len(changed) != len(grads):
                raise RuntimeError(
                    f"a backward hook of {type(self.module).__name__} returned {len(changed)} "
                    f"gradients, but it was given {len(grads)}"
                )
            grads = tuple(changed)
        return grads
