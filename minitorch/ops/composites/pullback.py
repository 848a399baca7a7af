"""A fused op's backward, found by differentiating its composite."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import autograd
from minitorch.autograd.variables import variable
from minitorch.core.nested import as_tuple
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor


def pull_back(
    function: Callable[..., Any],
    inputs: Sequence[Tensor | None],
    grads: Sequence[Tensor | None],
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    """The requested gradients of `function(*inputs)`, given those of its first outputs."""
    create_graph = autograd.is_grad_enabled()
    wanted = [position for position, request in enumerate(requests) if request.wanted]
    variables = [x if x is None or i not in wanted else variable(x) for i, x in enumerate(inputs)]
    with autograd.enable_grad():
        outputs = function(*variables)
        pairs = zip(as_tuple(outputs), grads, strict=False)
        roots, seeds = zip(*[(y, grad) for y, grad in pairs if grad is not None], strict=True)
        targets: list[Any] = [variables[position] for position in wanted]
        found = autograd.grad(roots, targets, seeds, create_graph=create_graph, allow_unused=True)
    by_position = dict(zip(wanted, found, strict=True))
    # The engine may write to what a kernel returns, and these may be the seeds themselves.
    return tuple(
        [None if (g := by_position.get(i)) is None else g.clone() for i in range(len(requests))]
    )
