"""The graph that ops record: nodes, the edges between them, and what they save."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd.grad_mode import ModeChange, no_grad
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.core.modes import mode
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor

_next_sequence = itertools.count().__next__


class Port:
    """One output of a node: what its gradient must look like, and who wants to see it."""

    __slots__ = ("dtype", "hooks", "key", "retainer", "shape")

    def __init__(self, tensor: Tensor) -> None:
        self.shape, self.dtype, self.key = tensor._shape, tensor.dtype, tensor._key
        self.hooks: Hooks | None = None
        self.retainer: weakref.ref[Tensor] | None = None


# Edges point from newer nodes to older ones only, so the graph has no reference cycles.
Edge = tuple["Node", Port]
Gradients = Sequence[Tensor | None]


class Node:
    """One recorded op. It has an edge for each differentiable input, or None if unwanted."""

    __slots__ = ("__dict__", "__weakref__", "edges", "ports", "saved", "sequence")

    # Whether backward frees `saved`, after which the node cannot run again.
    saves_tensors = False
    # Whether `apply` shows gradients to nobody, and returns only new tensors or aliases of its
    # incoming gradients. The engine may then write into them.
    is_discreet = True
    # Whether `apply` may write its first result over its one incoming gradient.
    can_overwrite = False
    pre_hooks: Hooks | None = None
    post_hooks: Hooks | None = None

    def __init__(self, edges: tuple[Edge | None, ...]) -> None:
        self.edges = edges
        self.ports: tuple[Port | None, ...] = ()
        self.saved: tuple[Any, ...] | None = ()
        self.sequence = _next_sequence()

    def apply(self, grads: Gradients, requests: Requests) -> Gradients:
        """The inputs' gradients, one for each edge, from the outputs', one for each port."""
        raise NotImplementedError(f"the derivative of {self.name()} is not implemented")

    def unpack(self) -> list[Any]:
        """What forward saved."""
        if self.saved is None:
            raise RuntimeError(
                f"{self.name()}: Trying to backward through the graph a second time, but its saved "
                "tensors are freed. Pass retain_graph=True to the first backward() or grad()."
            )
        return [item.unpack(self) if type(item) in _PACKED else item for item in self.saved]

    def name(self) -> str:
        """The name that a printed tensor shows."""
        return type(self).__name__

    @property
    def grad_fn(self) -> Any:
        """What users see of this node."""
        return self

    def edge_to(self, port: Port) -> Edge:
        """The edge that leads to one of this node's outputs."""
        return self, port

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """For each input, the node that made it and which of that node's outputs it is."""
        edges = self.edges
        return tuple((e[0].grad_fn, e[0].ports.index(e[1])) if e else (None, 0) for e in edges)

    def register_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after this node; it may return new inputs'."""
        self.post_hooks = self.post_hooks or Hooks()
        return self.post_hooks.add(hook)

    def register_prehook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_outputs)` before this node; it may return others."""
        self.pre_hooks = self.pre_hooks or Hooks()
        return self.pre_hooks.add(hook)


def attach(node: Node, result: Tensor) -> None:
    """Make `node` the history of its one differentiable output."""
    if result.dtype.is_floating_point:
        port = Port(result)
        node.ports = (port,)
        result._edge = (node, port)


def attach_all(node: Node, results: Sequence[Tensor | None]) -> None:
    """Make `node` the history of each result that is a floating-point tensor."""
    ports = []
    for result in results:
        port = None
        if result is not None and result.dtype.is_floating_point:
            port = Port(result)
            result._edge = (node, port)
        ports.append(port)
    node.ports = tuple(ports)


class Saved(weakref.ref[Tensor]):
    """A tensor kept for backward, and the version that it had.

    It keeps an alias, and refers to the tensor weakly: the tensor's history may come to include the
    saving node, which would be a reference cycle. For the same reason an output remembers only its
    port. `original` is the tensor itself, where a user's code will get it back.
    """

    __slots__ = ("edge", "original", "packed", "port", "unpack_hook", "version")

    edge: Edge | None
    port: Port | None
    original: Tensor | None
    packed: Any
    unpack_hook: Callable[[Any], Tensor] | None
    version: int

    def unpack(self, node: Node) -> Tensor:
        tensor: Tensor = self.packed
        if self.unpack_hook:
            tensor = self.unpack_hook(tensor)
            if not isinstance(tensor, Tensor):
                raise TypeError(f"an unpack hook must return a tensor, not {type(tensor).__name__}")
        elif tensor._storage.version != self.version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: {node.name()} saved a {tensor.dtype} tensor of shape "
                f"{list(tensor._shape)} at version {self.version}, and it is now at version "
                f"{tensor._storage.version}. Use the out-of-place op, or clone() the tensor first."
            )
        if self.original is not None:
            return self.original
        if self.unpack_hook and not node.is_discreet and not self.port and self() is tensor:
            return tensor
        # A custom Function may turn grad mode on itself, so it always gets the history.
        if mode.grad_enabled or not node.is_discreet:
            tensor = tensor._alias()
            tensor._edge = node.edge_to(self.port) if self.port else self.edge
        return tensor


def save(
    value: Any, edge: Edge | None = None, port: Port | None = None, follows_data: bool = True
) -> Any:
    """An input, or the output at `port`, ready for `Node.saved`. Other values pass as they are."""
    if not isinstance(value, Tensor):
        return value
    alias = value._alias()
    saved = Saved(value if follows_data and not port else alias)
    saved.packed, saved.version = alias, value._storage.version
    saved.edge, saved.port = edge, port
    saved.original = saved.unpack_hook = None
    if hooks := mode.saved_tensors_hooks:
        saved.packed, saved.unpack_hook = hooks[0](alias if port else value), hooks[1]
    return saved


def save_output(result: Tensor | None) -> Saved | None:
    """An output that `attach` has seen, ready for `Node.saved`."""
    return None if result is None else save(result, None, result._edge and result._edge[1])


def save_itself(value: Any, edge: Edge | None) -> Any:
    """`save`, for a user's code, which must get the same object back."""
    saved = save(value, edge)
    if isinstance(value, Tensor) and not saved.unpack_hook:
        saved.original = value
    return saved


def follow_data(tensor: Tensor) -> None:
    """The nodes that saved `tensor` as an input will read the memory that it has now."""
    for saved in weakref.getweakrefs(tensor):
        if isinstance(saved, Saved) and not saved.unpack_hook:
            saved.packed._adopt(tensor)


class SavedList:
    """A list of tensors, some of which may be None."""

    __slots__ = ("items",)

    def __init__(self, tensors: Sequence[Tensor | None], edges: Sequence[Edge | None]) -> None:
        self.items = [save(*pair) for pair in itertools.zip_longest(tensors, edges)]

    def unpack(self, node: Node) -> Any:
        return [item and item.unpack(node) for item in self.items]


_PACKED = frozenset((Saved, SavedList))


class saved_tensors_hooks(ModeChange):
    """Tensors saved for backward inside go through `pack_hook`, and return by `unpack_hook`."""

    def __init__(self, pack_hook: Callable[..., Any], unpack_hook: Callable[..., Any]) -> None:
        super().__init__(saved_tensors_hooks=(no_grad()(pack_hook), unpack_hook))
