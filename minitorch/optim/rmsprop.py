"""RMSprop (Hinton, 2012)."""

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


class RMSprop(Groupwise):
    """p -= lr * g / (sqrt(v) + eps), for the running mean v of g^2, or else its variance.

    v is the state "square_avg", and decays by `alpha`. `centered` chooses the variance, and
    `momentum` smooths the steps. `weight_decay` adds that multiple of p to the gradient g.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    mean = "grad_avg" if group["centered"] else None
    velocity = "momentum_buffer" if group["momentum"] > 0 else None
    steps, squares, means, velocities = state_lists(
        optimizer, params, "step", "square_avg", mean, velocity
    )
    table._rmsprop_step(
        params,
        gradients,
        steps,
        squares,
        means,
        velocities,
        **descent_options(group),
        alpha=float(group["alpha"]),
        eps=float(group["eps"]),
        momentum=float(group["momentum"]),
    )
