"""A fused op's backward, found by differentiating its composite."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import autograd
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
    with autograd.enable_grad():
        variables = list(inputs)
        wanted = [position for position, request in enumerate(requests) if request.wanted]
        for position in wanted:
            x = variables[position]
            assert x is not None
            # A tensor of its own, so that the user's hooks stay silent and twin inputs stay apart.
            keeps_history = create_graph and x.requires_grad
            variables[position] = x.clone() if keeps_history else x.detach().requires_grad_()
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
