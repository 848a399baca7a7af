"""Adam with Nesterov momentum (Dozat, 2016)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, decayed, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class NAdam(Groupwise):
    """Adam, but m looks one step ahead, with a momentum mu that grows towards beta1."""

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
    lr, (beta1, beta2) = float(group["lr"]), map(float, group["betas"])
    state = state_lists(optimizer, params, "step", "mu_product", "exp_avg", "exp_avg_sq")
    for p, g, step, mu_product, m, v in zip(params, gradients, *state, strict=True):
        t, g = step.add_(1).item(), decayed(group, p, g)
        mu, next_mu = (beta1 * (1 - 0.96 ** (n * group["momentum_decay"]) / 2) for n in (t, t + 1))
        product = mu_product.mul_(mu).item()
        m.lerp_(g, 1 - beta1)
        v.mul_(beta2).addcmul_(g, g, value=1 - beta2)
        spread = (v / (1 - beta2**t)).sqrt() + group["eps"]
        p.addcdiv_(g, spread, value=-lr * (1 - mu) / (1 - product))
        p.addcdiv_(m, spread, value=-lr * next_mu / (1 - product * next_mu))
