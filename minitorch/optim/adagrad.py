"""Adagrad (Duchi, Hazan and Singer, 2011)."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, counter, descent, options_of
from minitorch.optim.optimizer import Group, ParamsT


class Adagrad(Groupwise):
    """sum += g^2;  p -= lr * g / (sqrt(sum) + eps)"""

    _takes_sparse = True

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
        self._state_lists(self._parameters(), "step", "sum")  # PyTorch's exists from the start

    def _initial(self, name: str, p: Tensor) -> Tensor:
        if name == "sum":
            return ops.full_like(p, self.defaults["initial_accumulator_value"])
        return counter()

    def _update(self, group: Group, params: list[Tensor], gradients: list[Tensor]) -> None:
        state = self._state_lists(params, "step", "sum")
        options: Any = *descent(group), float(group["lr_decay"]), float(group["eps"])
        table._adagrad_step(params, gradients, *state, *options)
