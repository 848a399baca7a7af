"""Where gradients end up: the `.grad` of a leaf."""

import threading
import weakref
from collections.abc import Iterable

from minitorch import _native
from minitorch.autograd.graph import Node, connect
from minitorch.autograd.hooks import Hooks
from minitorch.core import gate, shapes
from minitorch.core.layouts import strided
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import is_batched

_set = object.__setattr__  # a Parameter's own runs in Python


class AccumulateGrad(Node):
    """A leaf's node. It holds the leaf weakly: a gradient that nobody can read is dropped."""

    def __init__(self, leaf: Tensor) -> None:
        connect(self, AccumulateGrad.accumulate, (), (leaf._spec,))
        self.leaf = weakref.ref(leaf)
        self.lock = threading.RLock()
        self.after_hooks = Hooks()

    @property
    def variable(self) -> Tensor | None:
        """The leaf."""
        return self.leaf()

    def accumulate(self, grad: Tensor, owned: bool) -> None:
        leaf = self.leaf()
        if leaf is None or leaf._edge != (self, 0):
            return
        if grad._wrapper and is_batched(grad) and not is_batched(leaf):
            raise RuntimeError(
                "backward() inside vmap cannot put each sample's gradient into one .grad. "
                "Use func.grad, or call backward() on what vmap returns."
            )
        with self.lock:
            total = leaf._grad
            if total is not None:
                grad = _added(total, grad)
            elif not owned or grad._spec is not leaf._spec or grad._is_blocked:
                grad = _like_its_tensor(grad, leaf, owned)
            _set(leaf, "_grad", grad)
        if self.after_hooks:
            for hook in tuple(self.after_hooks.values()):
                hook(leaf)


@gate.replayed
def _added(total: Tensor, grad: Tensor) -> Tensor:
    if mode.grad_enabled or (total.layout.is_sparse and not grad.layout.is_sparse):
        return total + grad
    return total.add_(grad)


def _like_its_tensor(grad: Tensor, tensor: Tensor, owned: bool) -> Tensor:
    """A strided tensor's gradient is plain and has its strides, which optimizers count on."""
    if grad.layout is not strided or tensor.layout is not strided:
        return grad if owned else grad.clone()
    if owned and grad.is_contiguous() and tensor.is_contiguous():
        if grad._is_blocked:
            grad._plain_array()
        return grad
    order = None if tensor.is_contiguous() else tensor._order()
    copy = grad.new_empty_strided(grad._shape, shapes.dense_strides(grad._shape, order))
    return copy.copy_(grad)


def set_leaf_requires_grad(leaf: Tensor, wanted: bool) -> None:
    if wanted and not leaf.dtype.is_inexact:
        raise RuntimeError(
            "only Tensors of floating point and complex dtype can require gradients, but this is "
            f"{leaf.dtype}"
        )
    if wanted and leaf._leaf_edge is None:
        leaf._leaf_edge = (AccumulateGrad(leaf), 0)
        leaf._base = None  # history starts here, so its own views must lead here
    leaf._edge = leaf._leaf_edge if wanted else None


def data_changed(leaf: Tensor) -> None:
    """After `leaf.data = ...`, its gradient must match the new shape, dtype and layout."""
    if leaf._leaf_edge:
        _native.core.set_leaf_port(leaf._leaf_edge[0], leaf._spec)


def clear_grads(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop the gradients, or fill them with zeros that have no history."""
    for parameter in parameters:
        if set_to_none:
            _set(parameter, "_grad", None)
        elif (grad := parameter._grad) is not None:
            (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()
