"""A backward pass. The loop is native (native/core/walk.cpp); what it decides by dtype, layout or
device is here. Neither knows any operator."""

import threading
from collections.abc import Callable, Sequence

from minitorch import _native
from minitorch.autograd import anomaly
from minitorch.autograd.graph import Edge
from minitorch.core import gate, keys, shapes
from minitorch.core.modes import mode
from minitorch.core.requests import SKIP, WRITE
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor


class _Passes(threading.local):
    def __init__(self) -> None:
        self.running: list[BackwardPass] = []  # a hook or a Function may start another


_passes = _Passes()


def queue_callback(callback: Callable[[], None]) -> None:
    """From inside a hook: call `callback` when the outermost running pass has finished."""
    if not _passes.running:
        raise RuntimeError("queue_callback: no backward pass is running on this thread")
    _passes.running[0].callbacks.append(callback)


def running_pass() -> "BackwardPass":
    """From inside a hook: the innermost pass."""
    return _passes.running[-1]


def is_partial_pass() -> bool:
    """Whether the running pass is for some inputs only, as that of `autograd.grad` is."""
    return bool(_passes.running) and _passes.running[-1].targets is not None


def _conform(grad: Tensor, port: Spec, node_class: type) -> Tensor:
    """Undo what the op did to its operand: broadcasting, promotion, device, layout."""
    if grad._shape != port.shape:
        if not shapes.expands_to(port.shape, grad._shape):
            raise RuntimeError(
                f"Function {node_class.__name__} returned an invalid gradient: got shape "
                f"{list(grad._shape)}, but expected one compatible with {list(port.shape)}"
            )
        grad = grad.sum_to_size(port.shape)
    if grad.dtype is not port.dtype:
        grad = (grad if port.dtype.is_complex else grad.real).to(port.dtype)
    if grad.device is not port.device:
        grad = (grad.to_dense() if grad.is_opaque else grad).to(port.device)
    if grad.is_opaque != bool(port.key & keys.OPAQUE):
        dense = grad.to_dense(masked_grad=False)
        grad = dense if grad.is_opaque else dense.to_opaque(dense.format)
    if grad.layout.is_sparse and (grad._key ^ port.key) & keys.COMPRESSED:
        grad = grad.to_sparse(layout=port.layout if port.layout.is_sparse else None)
    return grad


def _absorb(total: Tensor, grad: Tensor, owns_total: bool, owns_grad: bool) -> Tensor:
    """The sum of two gradients, in the memory of one that the pass owns."""
    if owns_total and (grad.layout.is_sparse or not total.layout.is_sparse):
        return total.add_(grad)
    if owns_grad and (total.layout.is_sparse or not grad.layout.is_sparse):
        return grad.add_(total)
    return total + grad


class BackwardPass:
    """One pass. With `targets` it visits only what leads to them, and returns their gradients."""

    # The walk reads these.
    conform, absorb = gate.replayed(_conform), gate.replayed(_absorb)
    skip, write, add, overwrite = SKIP, WRITE, "add", "inplace"

    def __init__(self, targets: list[Edge] | None) -> None:
        self.targets = targets
        self.roots: list[Edge] = []
        self.watch = anomaly.check if anomaly.enabled else None
        self.callbacks: list[Callable[[], None]] = []

    def run(
        self,
        roots: list[Edge],
        seeds: Sequence[Tensor],
        accumulate: bool,
        retain_graph: bool,
        create_graph: bool,
    ) -> list[Tensor | None]:
        running, self.roots = _passes.running, roots
        before = mode.grad_enabled, mode.autocast, mode.device
        running.append(self)
        try:
            mode.grad_enabled, mode.autocast, mode.device = create_graph, None, None
            found = _native.core.walk(self, roots, seeds, self.targets, accumulate, retain_graph)
            for callback in self.callbacks:
                callback()
            return found
        finally:
            mode.grad_enabled, mode.autocast, mode.device = before
            running.pop()
