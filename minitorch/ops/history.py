"""Tensor's side of autograd."""

import warnings
import weakref
from collections.abc import Callable
from typing import Any

from minitorch import autograd
from minitorch.autograd import graph, leaves
from minitorch.autograd.hooks import Hooks, RemovableHandle
from minitorch.autograd.leaves import AccumulateGrad
from minitorch.core import devices
from minitorch.core.callbacks import callback
from minitorch.core.layouts import strided
from minitorch.core.storage import new_counter, unblock
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import attribute, declare

__all__: list[str] = []


@callback
def set_requires_grad(self: Tensor, wanted: bool) -> None:
    wanted = arguments.boolean("requires_grad", "requires_grad", wanted)
    if is_leaf(self):
        leaves.set_leaf_requires_grad(self, wanted)
    elif not wanted:
        raise RuntimeError(
            "you can only change requires_grad flags of leaf variables. For a computed tensor "
            "without its history, use detach()."
        )


@declare("method", pure=False)
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return the tensor."""
    set_requires_grad(self, requires_grad)
    return self


@attribute()
def is_leaf(self: Tensor) -> bool:
    """Whether the tensor has no recorded history."""
    edge = self._current_edge
    return edge is None or isinstance(edge[0], AccumulateGrad)


@attribute()
def grad_fn(self: Tensor) -> Any:
    """The node of the op that made this tensor, or None for a leaf."""
    return None if is_leaf(self) else self._edge[0]


def _set_grad(self: Tensor, grad: Tensor | None) -> None:
    if grad is not None:
        arguments.tensor("grad", "grad", grad)
        if grad is self or grad._shape != self._shape or grad.dtype is not self.dtype:
            raise RuntimeError(
                f"grad: a {self.dtype} tensor of size {list(self._shape)} needs another such "
                f"as its gradient, but got {grad.dtype} of size {list(grad._shape)}"
            )
        if grad.device is not self.device:
            raise devices.mismatch("grad", self.device, grad.device)
        if grad.layout is strided:
            unblock(grad._storage)
    self._grad = grad


@attribute(_set_grad, deleter=lambda self: _set_grad(self, None))
def grad(self: Tensor) -> Any:
    """The gradient that backward has gathered for a leaf, or None."""
    total = self._grad
    if total is None and self._edge and self._edge != self._leaf_edge and not retains_grad(self):
        message = "The .grad attribute of a Tensor that is not a leaf is None: use retain_grad"
        warnings.warn(message, stacklevel=2)
    return total


def _same_elements(tensor: Tensor, other: Tensor) -> bool:
    return tensor._storage is other._storage and (tensor.dtype, tensor._geometry()) == (
        other.dtype,
        other._geometry(),
    )


def _set_data(self: Tensor, new: Tensor) -> None:
    arguments.tensor("data", "data", new)
    if self._edge and not new.dtype.is_inexact:
        raise RuntimeError(f"data: a tensor that requires grad cannot take {new.dtype} data")
    if new.layout is strided:
        unblock(new._storage)
    memory = new._alias()
    # Moving is no write, and hides none.
    memory._version_counter = (
        self._version_counter if new._storage is self._storage else new_counter(self._version)
    )
    _ = self._current_edge  # a view catches up with its base, which it may be about to leave
    if self._base is not None and (new.layout is not strided or not _same_elements(self, new)):
        self._base = None
    self._adopt(memory)
    leaves.data_changed(self)


@attribute(_set_data)
@declare("", pure=False)
def data(self: Tensor) -> Tensor:
    """The same memory, out of autograd's sight: writes to it do not even count as changes."""
    alias = self.detach() if self._wrapper else self._alias()
    alias._version_counter = new_counter()
    return alias


@declare("method", pure=False)
def detach_(self: Tensor) -> Tensor:
    """Forget this tensor's history."""
    if self._base is not None:
        raise RuntimeError("detach_: can't detach a view in place. Use detach() instead.")
    if self._wrapper:
        self._adopt(self.detach())
    self._edge = None
    return self


@declare("method", pure=False)
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Add this tensor's gradient to the `.grad` of each leaf that it was computed from."""
    autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


def _edge_for(op: str, self: Tensor) -> Any:
    if (edge := self._current_edge) is None:
        raise RuntimeError(f"{op}: this tensor doesn't require grad, so it will get no gradient")
    return edge


@declare("method", pure=False)
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook(grad)` when backward has this tensor's gradient. It may return another."""
    node, port = _edge_for("register_hook", self)
    return graph.hooks_of(node).of_ports.setdefault(port, Hooks()).add(hook)


@declare("method", pure=False)
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], Any]
) -> RemovableHandle:
    """Call `hook(leaf)` each time that backward has added to a leaf's `.grad`."""
    node = _edge_for("register_post_accumulate_grad_hook", self)[0]
    if not isinstance(node, AccumulateGrad):
        raise RuntimeError("register_post_accumulate_grad_hook: the tensor must be a leaf")
    return node.after_hooks.add(hook)


@declare("method", pure=False)
def retain_grad(self: Tensor) -> None:
    """Have backward fill `.grad` although this tensor is not a leaf."""
    node, port = _edge_for("retain_grad", self)
    if not is_leaf(self):
        graph.hooks_of(node).retainers[port] = weakref.ref(self)


@attribute()
def retains_grad(self: Tensor) -> bool:
    """Whether `retain_grad` was called on this non-leaf."""
    edge = self._current_edge
    return bool(edge and edge[0].__hooks__ and edge[1] in edge[0].__hooks__.retainers)
