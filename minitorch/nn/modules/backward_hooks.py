"""Runs a module's backward hooks, from nodes that it puts into the graph around `forward`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd import Function, is_grad_enabled
from minitorch.autograd.entry import wants_grad
from minitorch.core.nested import as_tuple
from minitorch.core.tensor import Tensor

Hook = Callable[..., Any]


class _Gate(Function):
    """Lets values through unchanged, and their gradients through `on_gradients`."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Hook, zeros_if_unused: bool, *values: Any) -> Any:
        ctx.on_gradients = on_gradients
        ctx.set_materialize_grads(zeros_if_unused)
        ctx.mark_non_differentiable(*(value for value in values if not wants_grad(value)))
        return values

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        return None, None, *ctx.on_gradients(grads)


class BackwardWatcher:
    """Runs the backward hooks of one call, from a gate on its inputs and one on its outputs."""

    def __init__(self, module: Any, owners: Sequence[Any]) -> None:
        self.module = module
        self.pre_hooks = [hook for owner in owners for hook in owner._backward_pre_hooks.values()]
        self.hooks: list[Hook] = []
        self.old_hooks: list[Hook] = []
        for owner in owners:
            hooks = self.hooks if owner._is_full_backward_hook else self.old_hooks
            hooks.extend(owner._backward_hooks.values())
        self.active = is_grad_enabled() and bool(self.hooks or self.pre_hooks)
        self.grad_output: tuple[Any, ...] | None = None
        self.input_count = 0
        self.has_input_gate = False
        self.versions: list[tuple[Any, int]] = []

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.active:
            return args
        self.input_count = len(args)
        self.versions = [(x._version_counter, x._version) for x in args if wants_grad(x)]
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
        gated = _Gate.apply(self._enter, False, *as_tuple(output))
        if not isinstance(output, tuple):
            return gated[0]
        return gated if type(output) is tuple else type(output)(*gated)

    def _watch_last_op(self, output: Any) -> None:
        first = next((value for value in as_tuple(output) if wants_grad(value)), None)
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
