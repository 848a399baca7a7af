"""Adadelta (Zeiler, 2012)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import (
    Groupwise,
    descent_options,
    options_of,
    state_lists,
    step_groups,
)
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class Adadelta(Groupwise):
    """p -= lr * d, where d = g * sqrt(mean of d^2 + eps) / sqrt(mean of g^2 + eps).

    Both means decay by `rho`. That of g^2 is the state "square_avg", and that of d^2 "acc_delta".
    `weight_decay` adds that multiple of p to the gradient g.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    steps, squares, deltas = state_lists(optimizer, params, "step", "square_avg", "acc_delta")
    table._adadelta_step(
        params,
        gradients,
        steps,
        squares,
        deltas,
        **descent_options(group),
        rho=float(group["rho"]),
        eps=float(group["eps"]),
    )
