"""Averaged stochastic gradient descent (Polyak and Juditsky, 1992)."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, counter, options_of, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class ASGD(Groupwise):
    """p -= eta * (g + lambd * p), where eta = lr / (1 + lambd * lr * step) ** alpha.

    The state "ax" holds the mean of p over the steps after `t0`, which is the better estimate.

    The states "eta" and "mu" are the rate, and the share in that mean, of the next step.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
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
    lr, lambd = float(group["lr"]), group["lambd"]
    for p, g in zip(params, gradients, strict=True):
        state = optimizer.state[p]
        if not state:
            state.update(step=counter(), eta=counter(lr), mu=counter(1), ax=ops.zeros_like(p))
        step, eta = state["step"].add_(1).item(), float(state["eta"])
        p.mul_(1 - eta * (lambd + group["weight_decay"]))
        p.add_(g, alpha=eta if group["maximize"] else -eta)
        state["ax"].lerp_(p, float(state["mu"]))
        state["eta"] = counter(lr / (1 + lambd * lr * step) ** group["alpha"])
        state["mu"] = counter(1 / max(1, step - group["t0"]))
