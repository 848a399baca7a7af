"""Rectified Adam (Liu and others, 2019)."""

import math
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, decayed, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class RAdam(Groupwise):
    """Adam, damped while v rests on few samples; at first, plain momentum."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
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
    lr, (beta1, beta2) = float(group["lr"]), map(float, group["betas"])
    most = 2 / (1 - beta2) - 1  # the number of samples that v comes to stand for
    state = state_lists(optimizer, params, "step", "exp_avg", "exp_avg_sq")
    for p, g, step, m, v in zip(params, gradients, *state, strict=True):
        t, g = step.add_(1).item(), decayed(group, p, g)
        m.lerp_(g, 1 - beta1)
        v.mul_(beta2).addcmul_(g, g, value=1 - beta2)
        rate, n = lr / (1 - beta1**t), most - 2 * t * beta2**t / (1 - beta2**t)
        if n > 5:
            trust = (n - 4) * (n - 2) * most / ((most - 4) * (most - 2) * n)
            rate *= math.sqrt(trust * (1 - beta2**t))
            p.addcdiv_(m, v.sqrt() + group["eps"], value=-rate)
        else:
            p.add_(m, alpha=-rate)
