"""Adam with Nesterov momentum (Dozat, 2016)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, adam_options, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class NAdam(Groupwise):
    """Adam, but m looks one step ahead, with a momentum mu that grows towards beta1.

    The states "exp_avg" and "exp_avg_sq" are Adam's, and "mu_product" is the product of all mu so
    far. `weight_decay` adds that multiple of p to the gradient g. With `decoupled_weight_decay` it
    shrinks p instead.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    steps, products, means, squares = state_lists(
        optimizer, params, "step", "mu_product", "exp_avg", "exp_avg_sq"
    )
    table._nadam_step(
        params,
        gradients,
        steps,
        products,
        means,
        squares,
        **adam_options(group),
        decoupled=bool(group["decoupled_weight_decay"]),
        momentum_decay=float(group["momentum_decay"]),
    )
