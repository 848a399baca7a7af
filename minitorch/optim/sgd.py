"""Stochastic gradient descent."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, descent_options, options_of, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class SGD(Groupwise):
    """v = momentum * v + (1 - dampening) * g;  p -= lr * v

    `weight_decay` adds that multiple of p to the gradient g. With `nesterov` the step is lr *
    (g + momentum * v). The state "momentum_buffer" is v.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                "SGD: Nesterov momentum needs momentum > 0 and dampening = 0, "
                f"but got {momentum} and {dampening}"
            )
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update, takes_sparse=True, steps_sparse=True)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    if not group["momentum"]:
        return _descend(group, params, gradients, None)
    buffers = [optimizer.state[p].get("momentum_buffer") for p in params]
    if not [buffer for buffer in buffers if buffer is None]:
        return _descend(group, params, gradients, buffers)
    for p, g, buffer in zip(params, gradients, buffers, strict=True):
        if first := buffer is None:
            buffer = optimizer.state[p]["momentum_buffer"] = ops.zeros_like(
                g if g.layout.is_sparse else p
            )
        _descend(group, [p], [g], [buffer], first)
    return None


def _descend(
    group: Group, params: list[Tensor], gradients: list[Tensor], buffers: Any, first: bool = False
) -> None:
    table._sgd_step(
        params,
        gradients,
        buffers,
        first=first,
        **descent_options(group),
        momentum=float(group["momentum"]),
        dampening=float(group["dampening"]),
        nesterov=bool(group["nesterov"]),
    )
