"""Adamax (Kingma and Ba, 2014)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, adam_options, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class Adamax(Groupwise):
    """p -= lr * m / u, for the unbiased running mean m of g and a fading maximum u of |g|.

    `betas` are the decay rates of m and u, the states "exp_avg" and "exp_inf". `weight_decay` adds
    that multiple of p to the gradient g.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    steps, means, maxima = state_lists(optimizer, params, "step", "exp_avg", "exp_inf")
    table._adamax_step(params, gradients, steps, means, maxima, **adam_options(group))
