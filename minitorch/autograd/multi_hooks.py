"""A hook on the gradients of several tensors at once."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd import engine
from minitorch.autograd.graph import Edge, Node
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.core.tensor import Tensor


def _reached(starts: Sequence[Edge]) -> set[Edge]:
    found: set[Edge] = set(starts)
    pending, seen = [node for node, _ in starts], set[Node]()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            edges = [edge for edge in node.__edges__ if edge]
            found.update(edges)
            pending += [node for node, _ in edges]
    return found


def _will_arrive(running: engine.BackwardPass, edges: Sequence[Edge | None]) -> int:
    """How many of the edges this pass brings a gradient to."""
    reached, targets = _reached(running.roots), running.targets
    on_the_way = [edge for edge in edges if edge and edge in reached]
    return sum(targets is None or not _reached([edge]).isdisjoint(targets) for edge in on_the_way)


class _Gathering:
    """The gradients that one pass has brought so far."""

    def __init__(self, hook: Callable[[Any], None], count: int, expected: int) -> None:
        self.hook: Callable[[Any], None] | None = hook
        self.grads: list[Tensor | None] = [None] * count
        self.expected = expected

    def add(self, position: int, grad: Tensor) -> None:
        self.grads[position] = grad
        self.expected -= 1
        if self.expected == 0:
            self.finish()

    def finish(self) -> None:
        hook, self.hook = self.hook, None
        if hook:
            hook(self.grads)


class _Handles(RemovableHandle):
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        super().__init__(Hooks())
        self.handles = handles

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[[Any], None], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass that reaches any of the tensors.

    With `mode="all"` it runs as soon as the pass has all their gradients, and gets a list of them,
    with None for those that the pass does not compute. With "any" it gets the first gradient.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"register_multi_grad_hook: mode must be 'all' or 'any', not {mode!r}")
    edges = [tensor._current_edge for tensor in tensors]
    gatherings = weakref.WeakKeyDictionary[engine.BackwardPass, _Gathering]()

    def arrive(position: int, grad: Tensor) -> None:
        running = engine.running_pass()
        if running not in gatherings:
            if mode == "any":
                gatherings[running] = _Gathering(lambda grads: fn(grad), len(edges), 1)
            else:
                gatherings[running] = _Gathering(fn, len(edges), _will_arrive(running, edges))
            running.callbacks.append(gatherings[running].finish)  # a Function may give no gradient
        gatherings[running].add(position, grad)

    return _Handles(
        [
            tensor.register_hook(functools.partial(arrive, position))
            for position, tensor in enumerate(tensors)
            if tensor.requires_grad
        ]
    )
