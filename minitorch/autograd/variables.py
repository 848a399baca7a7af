"""Differentiating a function from inside a computation that may itself be differentiated."""

from collections.abc import Sequence

from minitorch.autograd.entry import grad
from minitorch.autograd.graph import Node
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import with_parts, wrapper_of


class Variables:
    """Tensors of their own that stand in for `inputs`, so that twins stay apart and hooks silent.

    All share one tape. What comes of them keeps its history only if that leads to something older,
    for then someone else may want to differentiate it.
    """

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._start, self.has_outside = Node().__sequence__, mode.grad_enabled
        self.tensors = list(map(variable, inputs))

    def lead_outside(self, tensors: Sequence[Tensor]) -> bool:
        if not self.has_outside:
            return False
        pending = [edge[0] for x in with_parts(tensors) if (edge := x._current_edge)]
        seen = set(pending)
        while pending:
            node = pending.pop()
            if node.__sequence__ < self._start:
                return True
            for edge in node.__edges__:
                if edge and edge[0] not in seen:
                    seen.add(edge[0])
                    pending.append(edge[0])
        return False

    def released(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """As the caller should get them."""
        return list(tensors if self.lead_outside(tensors) else map(without_history, tensors))

    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor],
        retain_graph: bool,
        create_graph: bool,
    ) -> list[Tensor]:
        """One for each variable. It is zero if no output depends on that."""
        pairs = [pair for pair in zip(outputs, seeds, strict=True) if pair[0].requires_grad]
        found: Sequence[Tensor | None] = [None] * len(self.tensors)
        if pairs and self.tensors:
            roots, given = zip(*pairs, strict=True)
            options = retain_graph or create_graph, create_graph
            found = grad(roots, self.tensors, given, *options, allow_unused=True)
        return [
            x.new_zeros(x._shape) if gradient is None else gradient
            for x, gradient in zip(self.tensors, found, strict=True)
        ]


def variable(x: Tensor) -> Tensor:
    """Unlike `detach`, it keeps what a transform has added: a tangent, or the batch's history."""
    return x.clone() if mode.grad_enabled and x.requires_grad else x._alias().requires_grad_()


def without_history(x: Tensor) -> Tensor:
    """Unlike `detach`, it keeps a tangent."""
    if wrapper := wrapper_of(x):
        return wrapper.level.wrap(*map(without_history, wrapper.parts))
    return x.detach() if x.requires_grad else x


def has_history(tensors: Sequence[Tensor]) -> bool:
    return any(x.requires_grad for x in with_parts(tensors))
