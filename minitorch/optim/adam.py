"""Adam (Kingma and Ba, 2014)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, adam_options, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class Adam(Groupwise):
    """p -= lr * m / (sqrt(v) + eps), for the unbiased running means m of g and v of g^2.

    `betas` are the decay rates of m and v, the states "exp_avg" and "exp_avg_sq". `amsgrad` uses
    the largest v so far. `weight_decay` adds that multiple of p to the gradient g. With
    `decoupled_weight_decay` it shrinks p instead.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    largest = "max_exp_avg_sq" if group["amsgrad"] else None
    steps, means, squares, maxima = state_lists(
        optimizer, params, "step", "exp_avg", "exp_avg_sq", largest
    )
    table._adam_step(
        params,
        gradients,
        steps,
        means,
        squares,
        maxima,
        **adam_options(group),
        decoupled=bool(group["decoupled_weight_decay"]),
    )
