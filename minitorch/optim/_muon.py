"""Muon (Jordan et al., 2024): momentum, made orthogonal by a Newton-Schulz iteration."""

import math
from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, options_of, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT

# The factor on the learning rate of a matrix, by `adjust_lr_fn`.
_ADJUSTMENTS: dict[str, Callable[[int, int], float]] = {
    "original": lambda rows, columns: math.sqrt(max(1, rows / columns)),
    "match_rms_adamw": lambda rows, columns: 0.2 * math.sqrt(max(rows, columns)),
}


class Muon(Groupwise):
    """p -= lr * (weight_decay * p + o), where o is the momentum with its singular values near 1.

    It takes matrices only, those of hidden layers; give the other parameters to AdamW. With
    `adjust_lr_fn="match_rms_adamw"` the rates that were tuned for AdamW carry over.

    The state "momentum_buffer" is the running mean of the gradient.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, *_ADJUSTMENTS):
            raise ValueError(f"Muon: adjust_lr_fn {adjust_lr_fn!r} is none of {[*_ADJUSTMENTS]}")
        super().__init__(params, options_of(locals()))
        for group in self.param_groups:
            _require_matrices(group["params"])

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _require_matrices(params: list[Tensor]) -> None:
    for p in params:
        if p.ndim != 2:
            raise ValueError(
                f"Muon takes only 2D parameters, but got shape {list(p.shape)}. Give that one to "
                "another optimizer, such as AdamW."
            )
        dtypes.require("Muon", p.dtype, "float")


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    _require_matrices(params)
    lr, momentum = float(group["lr"]), group["momentum"]
    adjustment = _ADJUSTMENTS[group["adjust_lr_fn"] or "original"]
    (buffers,) = state_lists(optimizer, params, "momentum_buffer")
    for p, g, m in zip(params, gradients, buffers, strict=True):
        m.lerp_(g, 1 - momentum)
        o = _orthogonalized(g.lerp(m, momentum) if group["nesterov"] else m, group)
        p.mul_(1 - lr * group["weight_decay"]).add_(o, alpha=-lr * adjustment(*p.shape))


def _orthogonalized(matrix: Tensor, group: Group) -> Tensor:
    """Each step takes the singular values s to a s + b s^3 + c s^5."""
    a, b, c = group["ns_coefficients"]
    is_tall = matrix.size(0) > matrix.size(1)
    x = _rounded(matrix.T if is_tall else matrix)
    x = _rounded(x / _rounded(x.norm()).clamp_min(group["eps"]))
    for _ in range(group["ns_steps"]):
        gram = _rounded(x @ x.T)
        powers = _rounded(ops.addmm(gram, gram, gram, beta=b, alpha=c))
        x = _rounded(ops.addmm(x, powers, x, beta=a))
    return x.T if is_tall else x


def _rounded(x: Tensor) -> Tensor:
    """Muon iterates in bfloat16. This gives its numbers, from the products of float32."""
    return x.bfloat16().float()
