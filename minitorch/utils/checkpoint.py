"""Activation checkpointing: keep only a function's inputs, and run it again during backward."""

import contextlib
import functools
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from minitorch import autograd
from minitorch.autograd import engine, entry, graph
from minitorch.autograd.grad_mode import ModeChange
from minitorch.autograd.graph import Node, saved_tensors_hooks
from minitorch.core.generator import default_generator, gpu_generator
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple
from minitorch.core.tensor import Tensor
from minitorch.ops.pickling import copy_with
from minitorch.ops.random import fork_rng

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]

Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


class CheckpointError(RuntimeError):
    """The function did something else when it ran again."""


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], Contexts] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, without keeping its intermediate tensors for backward.

    The second run draws the same random numbers. `context_fn` gives a context for each of the two
    runs. With `use_reentrant=True` the first run records no graph at all, so an argument must
    require grad and `autograd.grad` cannot pass through.
    """
    if use_reentrant and (kwargs or context_fn):
        raise ValueError(
            f"checkpoint: {', '.join(kwargs) or 'context_fn'} can be passed only with "
            "use_reentrant=False"
        )
    if use_reentrant:
        if mode.grad_enabled and not any(map(entry.wants_grad, args)):
            warnings.warn(
                "checkpoint: no argument requires grad, so nothing inside will get a gradient. "
                "Pass use_reentrant=False.",
                stacklevel=2,
            )
        return _Reentrant.apply(_Replay(function, preserve_rng_state), *args)
    if not mode.grad_enabled or mode.transforms:  # whose level may be over before backward
        return function(*args, **kwargs)
    first, second = context_fn() if context_fn else [contextlib.nullcontext()] * 2
    replay = _Replay(function, preserve_rng_state)
    frame = _Checkpoint(replay, args, kwargs, second, early_stop, determinism_check != "none")
    with saved_tensors_hooks(frame.pack, frame.fetch), first:
        return function(*args, **kwargs)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run `functions` in turn, as `segments` parts of which all but the last are checkpointed."""
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(f"checkpoint_sequential: {len(layers)} layers make no {segments} segments")
    size = len(layers) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        part = functools.partial(_run_in_turn, layers[start : start + size])
        input = checkpoint(
            part, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state
        )
    return _run_in_turn(layers[last:], input)


def _run_in_turn(layers: list[Callable[[Any], Any]], value: Any) -> Any:
    for layer in layers:
        value = layer(value)
    return value


class _Replay:
    """A function, and what it needs to do the same again: the modes and the random state."""

    def __init__(self, function: Callable[..., Any], preserve_rng_state: bool) -> None:
        self.function = function
        self.modes = {name: getattr(mode, name) for name in ("autocast", "device", "transforms")}
        generators = (default_generator, gpu_generator) if preserve_rng_state else ()
        self.random_states = {generator: generator.get_state() for generator in generators}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with ModeChange(grad_enabled=True, **self.modes), self._same_random_numbers():
            return self.function(*args, **kwargs)

    @contextlib.contextmanager
    def _same_random_numbers(self) -> Iterator[None]:
        with fork_rng(enabled=bool(self.random_states)):
            for generator, state in self.random_states.items():
                generator.set_state(state)
            yield


class _Slot:
    """What a node holds in place of a saved tensor. The tensor arrives with the second run."""

    def __init__(self, like: Tensor) -> None:
        self.description = like._shape, like.dtype
        self.tensor: Tensor | None = None
        self.version = 0


class _AllFilled(Exception):
    """Ends the second run once nothing more is needed from it."""


class _Checkpoint(Node):
    """One checkpointed call. It saves its arguments as a node does, so checkpoints can nest."""

    def __init__(
        self,
        replay: _Replay,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        context: AbstractContextManager[Any],
        stops_early: bool,
        checks: bool,
    ) -> None:
        self.replay, self.kwargs, self.context = replay, kwargs, context
        self.stops_early, self.checks = stops_early, checks
        graph.connect(self, None, (), (), [(arg, -1) for arg in args])
        self.first_places = _first_places((*kwargs.values(), *args))[len(kwargs) :]
        # Weak, so that each tensor is freed with the node that needed it.
        self.slots: list[weakref.ref[_Slot]] = []

    def pack(self, tensor: Tensor) -> _Slot:
        slot = _Slot(tensor)
        self.slots.append(weakref.ref(slot))
        return slot

    def fetch(self, slot: _Slot) -> Tensor:
        if slot.tensor is None:
            self._recompute()
        if slot.tensor is None:
            raise CheckpointError("checkpoint: the function saved fewer tensors when it ran again")
        if slot.tensor._version != slot.version:
            raise RuntimeError(
                "checkpoint: a tensor needed for gradient computation has been modified by an "
                "inplace operation. Use the out-of-place op, or clone() the tensor first."
            )
        return slot.tensor

    def _recompute(self) -> None:
        waiting = self.slots[::-1]

        def fill(tensor: Tensor) -> Tensor:
            if not tensor.is_leaf:  # it would keep the graph of this run alive
                tensor = tensor.detach()
            if waiting and (slot := waiting.pop()()) is not None:
                if self.checks and slot.description != (tensor._shape, tensor.dtype):
                    raise CheckpointError(
                        f"checkpoint: the function saved a tensor of {slot.description} at first, "
                        f"but one of {tensor._shape, tensor.dtype} when it ran again"
                    )
                slot.tensor, slot.version = tensor, tensor._version
            if self.stops_early and not waiting:
                raise _AllFilled
            return tensor

        values = (*self.kwargs.values(), *self.__saved__)
        hooks = saved_tensors_hooks(fill, lambda tensor: tensor)
        with contextlib.suppress(_AllFilled), hooks, self.context:
            self.replay(*(values[place] for place in self.first_places), **self.kwargs)


def _first_places(args: tuple[Any, ...]) -> list[int]:
    """Where each argument first occurs: a function may ask whether two are the same tensor."""
    places: dict[int, int] = {}
    return [places.setdefault(id(arg), place) for place, arg in enumerate(args)]


class _Reentrant(autograd.Function):
    """Its backward runs the function, and then a backward pass of its own."""

    @staticmethod
    def forward(ctx: Any, replay: _Replay, *args: Any) -> Any:
        ctx.replay, ctx.first_places = replay, _first_places(args)
        ctx.constants = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*(arg if isinstance(arg, Tensor) else None for arg in args))
        return replay.function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if engine.is_partial_pass():
            raise RuntimeError(
                "checkpoint with use_reentrant=True works only under a plain backward(), and not "
                "under grad() or with `inputs`. Pass use_reentrant=False."
            )
        args = [
            constant if tensor is None else copy_with(tensor, tensor)  # without its history
            for tensor, constant in zip(ctx.saved_tensors, ctx.constants, strict=True)
        ]
        outputs = as_tuple(ctx.replay(*(args[place] for place in ctx.first_places)))
        pairs = [(y, grad) for y, grad in zip(outputs, grads, strict=True) if entry.wants_grad(y)]
        if not pairs:
            raise RuntimeError("checkpoint: no output of the function requires grad")
        roots, seeds = zip(*pairs, strict=True)
        autograd.backward(roots, seeds)
        return None, *(arg.grad if isinstance(arg, Tensor) else None for arg in args)
