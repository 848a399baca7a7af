"""The backward pass: a loop over the graph, newest node first. It knows no operator."""

import heapq
import threading
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd import anomaly
from minitorch.autograd.grad_mode import ModeChange
from minitorch.autograd.graph import Edge, Gradients, Node, Port
from minitorch.autograd.leaves import AccumulateGrad, add_to_grad
from minitorch.autograd.sums import Sums
from minitorch.core import keys, shapes
from minitorch.core.modes import mode
from minitorch.core.requests import WRITE, Request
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


def is_partial_pass() -> bool:
    """Whether the running pass is for some inputs only, as that of `autograd.grad` is."""
    return bool(_passes.running) and _passes.running[-1].targets is not None


class BackwardPass:
    """One pass. With `targets` it visits only what leads to them, and keeps their gradients."""

    def __init__(
        self, targets: Sequence[Edge] | None, accumulate: bool, retain_graph: bool
    ) -> None:
        self.targets = None if targets is None else {port for _, port in targets}
        # A node older than every target cannot lead to one.
        self.oldest = min((n.sequence if n.edges else 0 for n, _ in targets or ()), default=0)
        self.accumulate = accumulate
        self.retain_graph = retain_graph
        self.needed: set[Port] | None = None
        self.sums = Sums()
        self.captured: dict[Port, Tensor] = {}
        self.callbacks: list[Callable[[], None]] = []

    def run(self, roots: Sequence[Edge], seeds: Sequence[Tensor], create_graph: bool) -> None:
        waiting = _count_consumers(roots, self.oldest)
        if self.targets is not None:
            self.needed = _ports_leading_to(self.targets, list(waiting))
        _passes.running.append(self)
        try:
            with ModeChange(grad_enabled=create_graph, autocast=None):
                for (node, port), seed in zip(roots, seeds, strict=True):
                    self.sums.add(port, _conform(seed, port, node))
                self._walk(waiting)
                for callback in self.callbacks:
                    callback()
        finally:
            _passes.running.pop()

    def _walk(self, waiting: dict[Node, int]) -> None:
        ready = [(-node.sequence, id(node), node) for node, count in waiting.items() if not count]
        heapq.heapify(ready)
        while ready:
            node = heapq.heappop(ready)[2]
            if isinstance(node, AccumulateGrad):
                self._visit_leaf(node)
            else:
                self._visit(node)
            for edge in node.edges:
                if edge is None or (producer := edge[0]) not in waiting:
                    continue
                if count := waiting[producer] - 1:
                    waiting[producer] = count
                elif isinstance(producer, AccumulateGrad):
                    self._visit_leaf(producer)  # at once, so that gradients do not pile up
                else:
                    heapq.heappush(ready, (-producer.sequence, id(producer), producer))

    def _visit_leaf(self, node: AccumulateGrad) -> None:
        grad = self._arrive(node.ports[0])
        if grad is None:
            return
        if node.pre_hooks or node.post_hooks:
            self.sums.expose(grad)
        owned = self.sums.owns(grad)
        self.sums.release(grad)
        if self.accumulate and node.pre_hooks:
            (grad,) = node.pre_hooks.pass_through((grad,))
        if self.accumulate and grad is not None:
            node.accumulate(grad, owned)
            if node.post_hooks:
                node.post_hooks.pass_through((), (grad,))

    def _visit(self, node: Node) -> None:
        grads: Any = []
        arrived = []
        for port in node.ports:
            grads.append(grad := self._arrive(port))
            if grad is not None:
                arrived.append(grad)
        if not arrived or (self.needed is not None and not _leads_to(node, self.needed)):
            for grad in arrived:
                self.sums.release(grad)
            return
        discreet = node.is_discreet and not node.pre_hooks and not node.post_hooks
        if not discreet:
            for grad in arrived:
                self.sums.expose(grad)
            if node.pre_hooks:
                grads = node.pre_hooks.pass_through(tuple(grads))
        self._propagate(node, grads, arrived, discreet)

    def _arrive(self, port: Port | None) -> Tensor | None:
        """The whole gradient of one output, after its hooks."""
        grad = self.sums.totals.pop(port, None)
        if grad is None or port is None:
            return None
        if port.hooks:
            self.sums.expose(grad)
            grad = _checked_replacement(port.hooks.pass_through(grad), port)
        if self.targets is not None and port in self.targets:
            self.sums.expose(grad)
            self.captured[port] = grad
        if port.retainer and (tensor := port.retainer()) is not None:
            add_to_grad(tensor, grad, owned=False)
        return grad

    def _propagate(
        self, node: Node, grads: Gradients, arrived: list[Tensor], discreet: bool
    ) -> None:
        sums = self.sums
        requests = (sums if discreet else Sums()).requests(node.edges, self.needed)
        if node.can_overwrite and requests[0] is WRITE and sums.may_write_to(arrived[0]):
            requests = (Request("inplace", arrived[0]), *requests[1:])
        results = node.apply(grads, requests)
        if node.post_hooks:
            results = node.post_hooks.pass_through(tuple(results), tuple(grads))
        if anomaly.enabled:
            anomaly.check(node, results)
        if node.saves_tensors and not self.retain_graph:
            node.saved = None

        # Count every user before adding anything: two results may be one tensor.
        incoming = [grad._storage for grad in arrived]
        may_own = discreet and not mode.grad_enabled
        outgoing = []
        for edge, request, result in zip(node.edges, requests, results, strict=True):
            if result is None or edge is None or not request.wanted:
                continue
            if request.adds and result is request.target:
                continue
            port = edge[1]
            if result._shape != port.shape or result._key != port.key or port.key & keys.HALF:
                result = _conform(result, port, node)
            sums.hold(result, may_own and result._storage not in incoming)
            outgoing.append((port, result))
        for grad in arrived:
            sums.release(grad)
        for port, result in outgoing:
            sums.add(port, result)


def _count_consumers(roots: Sequence[Edge], oldest: int) -> dict[Node, int]:
    """Every node that the roots lead to, with the number of edges into it."""
    counts = {node: 0 for node, _ in roots}
    unvisited = list(counts)
    while unvisited:
        for edge in unvisited.pop().edges:
            if edge is not None and (node := edge[0]).sequence >= oldest:
                if node in counts:
                    counts[node] += 1
                else:
                    counts[node] = 1
                    unvisited.append(node)
    return counts


def _leads_to(node: Node, ports: set[Port]) -> bool:
    return any(edge and edge[1] in ports for edge in node.edges)


def _ports_leading_to(targets: set[Port], nodes: list[Node]) -> set[Port]:
    needed = set(targets)
    for node in sorted(nodes, key=lambda node: node.sequence):  # inputs before their consumers
        if _leads_to(node, needed):
            needed.update(filter(None, node.ports))
    return needed


def _conform(grad: Tensor, port: Port, node: Node) -> Tensor:
    """Undo what the op did to its operand: broadcasting, promotion, device, layout."""
    if grad._shape != port.shape:
        if not shapes.expands_to(port.shape, grad._shape):
            raise RuntimeError(
                f"Function {node.name()} returned an invalid gradient: got shape "
                f"{list(grad._shape)}, but expected one compatible with {list(port.shape)}"
            )
        grad = grad.sum_to_size(port.shape)
    if grad.dtype is not port.dtype:
        grad = grad.to(port.dtype)
    if (grad._key ^ port.key) & keys.CUDA:
        grad = grad.cpu() if grad.is_cuda else (grad.to_dense() if grad.is_opaque else grad).cuda()
    if grad.is_opaque != bool(port.key & keys.OPAQUE):
        dense = grad.to_dense(masked_grad=False)
        grad = dense if grad.is_opaque else dense.to_opaque(dense.format)
    return grad


def _checked_replacement(grad: Tensor, port: Port) -> Tensor:
    if not isinstance(grad, Tensor):
        raise TypeError(f"a hook must return a tensor or None, not {type(grad).__name__}")
    if (grad._key ^ port.key) & keys.CUDA:
        raise RuntimeError(f"a hook moved its gradient to another device, {grad.device}")
    if grad._shape != port.shape or grad.dtype is not port.dtype:
        raise RuntimeError(
            f"a hook changed its gradient from {port.dtype} {list(port.shape)} "
            f"to {grad.dtype} {list(grad._shape)}"
        )
    return grad
