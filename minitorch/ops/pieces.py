"""Cutting a tensor into many views that share one node.

With a node each, every piece would make a gradient of the whole size when backward is recorded.
"""

from collections.abc import Sequence

from minitorch.autograd.graph import Gradients, Node, connect
from minitorch.core import gate
from minitorch.core.layouts import strided
from minitorch.core.modes import mode
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table

# So few pieces keep their own nodes, which the gate can replay.
_FEW = 8


def _views(input: Tensor, dim: int, sizes: Sequence[int] | None) -> tuple[Tensor, ...]:
    if sizes is None:
        return tuple([input.select(dim, position) for position in range(input._shape[dim])])
    pieces, start = [], 0
    for size in sizes:
        pieces.append(table._slice(input, dim, start, size, 1))
        start += size
    return tuple(pieces)


_replayed_views = gate.replayed(_views)


def cut(input: Tensor, dim: int, sizes: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """Consecutive views of these sizes along `dim`, or else of each position, without `dim`."""
    count = input._shape[dim] if sizes is None else len(sizes)
    if count <= _FEW or input.layout.is_sparse or not (mode.grad_enabled and input.requires_grad):
        return _views(input, dim, sizes)
    gate.never_replay()
    pieces = _replayed_views(input, dim, sizes)
    node = UnbindBackward0() if sizes is None else SplitBackward0()
    ports = [piece._spec for piece in pieces]
    connect(node, _join, [input._current_edge], ports, [(dim, -1)])
    for port, piece in enumerate(pieces):
        piece._edge = (node, port)
    return pieces


class UnbindBackward0(Node):
    __slots__ = ()


class SplitBackward0(Node):
    __slots__ = ()


def _join(node: Node, grads: Gradients, requests: Requests) -> Gradients:
    (dim,), ports = node.__saved__, node.__ports__
    some = next(grad for grad in grads if grad is not None)
    zeros = {
        port: some.new_zeros((), layout=strided).expand(port.shape)
        for port in {port for port, grad in zip(ports, grads, strict=True) if grad is None}
        if port
    }
    parts = [
        zeros[port] if grad is None else grad.to_dense() if grad.layout.is_sparse else grad
        for port, grad in zip(ports, grads, strict=True)
        if port
    ]
    return [(table._stack if isinstance(node, UnbindBackward0) else table._cat)(parts, dim)]
