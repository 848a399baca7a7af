"""Adagrad (Duchi, Hazan and Singer, 2011)."""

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
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT, parameters_of


class Adagrad(Groupwise):
    """sum += g^2;  p -= lr * g / (sqrt(sum) + eps)

    The state "sum" starts at `initial_accumulator_value`. After n steps the rate is lr /
    (1 + n * lr_decay). Gradients may be sparse. `weight_decay` adds that multiple of p to the
    gradient g.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_of(locals()))
        state_lists(self, parameters_of(self), "step", "sum")  # PyTorch's exists from the start

    def share_memory(self) -> None:
        """Move the sums into memory that child processes share."""
        for total in state_lists(self, parameters_of(self), "sum")[0]:
            total.share_memory_()

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update, takes_sparse=True)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    steps, sums = state_lists(optimizer, params, "step", "sum")
    table._adagrad_step(
        params,
        gradients,
        steps,
        sums,
        **descent_options(group),
        lr_decay=float(group["lr_decay"]),
        eps=float(group["eps"]),
    )
