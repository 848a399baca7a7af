"""Adamax (Kingma and Ba, 2014)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, decayed, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class Adamax(Groupwise):
    """p -= lr * m / u, for the unbiased running mean m of g and a fading maximum u of |g|."""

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
    lr, (beta1, beta2) = float(group["lr"]), map(float, group["betas"])
    state = state_lists(optimizer, params, "step", "exp_avg", "exp_inf")
    for p, g, step, m, u in zip(params, gradients, *state, strict=True):
        t, g = step.add_(1).item(), decayed(group, p, g)
        m.lerp_(g, 1 - beta1)
        u.mul_(beta2).clamp_min_(g.abs() + group["eps"])
        p.addcdiv_(m, u, value=-lr / (1 - beta1**t))
