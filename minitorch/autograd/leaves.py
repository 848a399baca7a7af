"""Where gradients end up: the `.grad` of a leaf."""

import threading
import weakref

from minitorch.autograd.graph import Node, Port
from minitorch.autograd.hooks import Hooks
from minitorch.core import shapes
from minitorch.core.layouts import strided
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor


class AccumulateGrad(Node):
    """A leaf's node. It holds the leaf weakly: a gradient that nobody can read is dropped."""

    def __init__(self, leaf: Tensor) -> None:
        super().__init__(())
        self.ports = (Port(leaf),)
        self.sequence = 1 << 62  # no target is too new for a partial pass to visit a leaf
        self.leaf = weakref.ref(leaf)
        self.lock = threading.RLock()
        self.after_hooks = Hooks()

    @property
    def variable(self) -> Tensor | None:
        """The leaf."""
        return self.leaf()

    def accumulate(self, grad: Tensor, owned: bool) -> None:
        leaf = self.leaf()
        if leaf is None or leaf._edge is None or leaf._edge[0] is not self:
            return
        with self.lock:
            add_to_grad(leaf, grad, owned)
        if self.after_hooks:
            for hook in tuple(self.after_hooks.values()):
                hook(leaf)


def add_to_grad(tensor: Tensor, grad: Tensor, owned: bool) -> None:
    """`tensor.grad += grad`. If the engine owns `grad`, it may become `.grad` as it is."""
    total = tensor._grad
    if total is None:
        tensor._grad = _like_its_tensor(grad, tensor, owned)
    elif mode.grad_enabled or (total.is_sparse and not grad.is_sparse):
        tensor._grad = total + grad
    else:
        total.add_(grad)


def _like_its_tensor(grad: Tensor, tensor: Tensor, owned: bool) -> Tensor:
    """A strided tensor's gradient is plain and has its strides, which optimizers count on."""
    if grad.layout is not strided or tensor.layout is not strided:
        return grad if owned else grad.clone()
    if owned and grad._look().flags.c_contiguous and tensor.is_contiguous():
        return grad if grad._base is None else grad._alias()
    order = None if tensor.is_contiguous() else tensor._order()
    copy = grad.new_empty_strided(grad._shape, shapes.dense_strides(grad._shape, order))
    return copy.copy_(grad)


def set_requires_grad(leaf: Tensor, wanted: bool) -> None:
    if wanted and not leaf.dtype.is_floating_point:
        raise RuntimeError(
            f"only Tensors of floating point dtype can require gradients, but this is {leaf.dtype}"
        )
    if wanted and leaf._leaf_edge is None:
        node = AccumulateGrad(leaf)
        leaf._leaf_edge = (node, node.ports[0])
        leaf._base = None  # history starts here, so its own views must lead here
    leaf._edge = leaf._leaf_edge if wanted else None


def data_changed(leaf: Tensor) -> None:
    """After `leaf.data = ...`, its gradient must match the new shape, dtype and layout."""
    if leaf._leaf_edge:
        port = leaf._leaf_edge[1]
        port.shape, port.dtype, port.key = leaf._shape, leaf.dtype, leaf._key
