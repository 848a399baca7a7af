"""Adam with decoupled weight decay (Loshchilov and Hutter, 2017)."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import options_of
from minitorch.optim.adam import Adam
from minitorch.optim.optimizer import ParamsT


class AdamW(Adam):
    """p -= lr * weight_decay * p, and then Adam's step without decay.

    That step is p -= lr * m / (sqrt(v) + eps). `betas` are the decay rates of the running means m
    of g and v of g^2, the states "exp_avg" and "exp_avg_sq".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **options_of(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # the checkpoint may be Adam's
            group["decoupled_weight_decay"] = True
