"""What users see of the tape (native/core/node.h): nodes, their hooks, and saved tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.autograd.grad_mode import ModeChange
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.core.callbacks import callback
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain

Edge = tuple["Node", int]  # one output of a node
Gradients = Sequence[Tensor | None]

if TYPE_CHECKING:

    class NativeNode:
        __edges__: tuple[Edge | None, ...]  # one for each differentiable input
        __ports__: tuple[Spec | None, ...]  # what the gradient of each output must look like
        __saved__: tuple[Any, ...]
        __sequence__: int  # a newer node has a higher one
        __hooks__: NodeHooks | None

else:
    NativeNode = _native.core.Node


class Node(NativeNode):
    """One recorded op. A Function's `ctx` is one too, so its names are all PyTorch's."""

    __slots__ = ()

    def name(self) -> str:
        """The name that a printed tensor shows."""
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """For each input, the node that made it and which of that node's outputs it is."""
        return tuple(edge or (None, 0) for edge in self.__edges__)

    def register_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after this node; it may return new inputs'."""
        return hooks_of(self).post.add(hook)

    def register_prehook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(grad_outputs)` before this node; it may return others."""
        return hooks_of(self).pre.add(hook)


def connect(
    node: Node,
    apply: Callable[..., Any] | None,
    edges: Sequence[Edge | None],
    ports: Sequence[Spec | None],
    saved: Sequence[tuple[Any, int]] = (),
) -> None:
    """Put a node of Python's own on the tape. Backward will call `apply(node, grads, requests)`.

    Each saved value comes with the port of the output that it is, or with -1.
    """
    _native.core.connect(node, apply, edges, ports, saved)


class NodeHooks:
    """Who wants to see a node's gradients. The walk calls these methods."""

    def __init__(self) -> None:
        self.pre, self.post = Hooks(), Hooks()
        self.of_ports: dict[int, Hooks] = {}
        self.retainers: dict[int, weakref.ref[Tensor]] = {}  # the tensors that keep their .grad

    @property
    def wrap_the_node(self) -> bool:
        return bool(self.pre or self.post)

    def arrive(self, node: Node, port: int, grad: Tensor) -> Tensor:
        """The whole gradient of one output, after its hooks."""
        if hooks := self.of_ports.get(port):
            grad = _checked_replacement(hooks.pass_through(grad), node.__ports__[port])
        if port in self.retainers and (tensor := self.retainers[port]()) is not None:
            tensor._grad = grad.clone() if tensor._grad is None else tensor._grad + grad
            if tensor._grad._is_blocked and not tensor._grad.is_opaque:
                tensor._grad._plain_array()
        return grad

    def before(self, node: Node, grads: Gradients) -> Gradients:
        return _as_many(node, self.pre.pass_through(grads), grads)

    def after(self, node: Node, results: Gradients, grads: Gradients) -> Gradients:
        return _as_many(node, self.post.pass_through(results, grads), results)


def hooks_of(node: Node) -> NodeHooks:
    if node.__hooks__ is None:
        node.__hooks__ = NodeHooks()
    return node.__hooks__


def _as_many(node: Node, replacements: Gradients, grads: Gradients) -> Gradients:
    if len(replacements) != len(grads):
        raise RuntimeError(
            f"a hook of {type(node).__name__} returned {len(replacements)} gradients in place of "
            f"{len(grads)}"
        )
    return tuple(map(as_plain, replacements))


def _checked_replacement(grad: Tensor, port: Any) -> Tensor:
    if not isinstance(grad, Tensor):
        raise TypeError(f"a hook must return a tensor or None, not {type(grad).__name__}")
    if grad.device is not port.device:
        raise RuntimeError(f"a hook moved its gradient to another device, {grad.device}")
    if grad._shape != port.shape or grad.dtype is not port.dtype:
        raise RuntimeError(
            f"a hook changed its gradient from {port.dtype} {list(port.shape)} "
            f"to {grad.dtype} {list(grad._shape)}"
        )
    return as_plain(grad)


class saved_tensors_hooks(ModeChange):
    """Tensors saved for backward inside go through `pack_hook`, and return by `unpack_hook`."""

    def __init__(self, pack_hook: Callable[..., Any], unpack_hook: Callable[..., Any]) -> None:
        pack = ModeChange(grad_enabled=False, saved_tensors_hooks=None)(pack_hook)
        super().__init__(saved_tensors_hooks=(pack, unpack_hook))


class save_on_cpu(saved_tensors_hooks):
    """Tensors saved for backward inside wait on the CPU, which leaves room on the GPU."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda x: (x.cpu(), x.device), lambda saved: saved[0].to(saved[1]))


@callback
def unpacked(hook: Callable[[Any], Tensor], packed: Any) -> Tensor:
    tensor = hook(packed)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"an unpack hook must return a tensor, not {type(tensor).__name__}")
    return tensor


@callback
def saved_tensor_changed(node: Node, tensor: Tensor, version: int) -> Exception:
    return RuntimeError(
        "one of the variables needed for gradient computation has been modified by an "
        f"inplace operation: {type(node).__name__} saved a {tensor.dtype} tensor of shape "
        f"{list(tensor._shape)} at version {version}, and it is now at version "
        f"{tensor._version}. Use the out-of-place op, or clone() the tensor first."
    )


@callback
def saved_tensors_freed(node: Node) -> Exception:
    return RuntimeError(
        f"{type(node).__name__}: Trying to backward through the graph a second time, but its saved "
        "tensors are freed. Pass retain_graph=True to the first backward() or grad()."
    )
