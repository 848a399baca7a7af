"""Adafactor (Shazeer and Stern, 2018)."""

from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, counter, options_of, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT, State


class Adafactor(Groupwise):
    """p -= min(lr, 1 / sqrt(step)) * max(rms(p), eps[1]) * u, for u = g / max(sqrt(v), eps[0]).

    v is the running mean of g^2. Of a matrix only the means of its rows and columns are kept, which
    saves nearly all of the memory. u is scaled down to a root mean square of at most `d`.

    v is the state "variance", or for a matrix comes from "row_var" and "col_var".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not (beta2_decay <= 0 and d >= 1):
            raise ValueError(f"Adafactor: {beta2_decay=} must be 0 or less, and {d=} 1 or more")
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    lr, (eps1, eps2) = float(group["lr"]), group["eps"]
    for p in params:
        dtypes.require("Adafactor", p.dtype, "float")
    for p, g in zip(params, gradients, strict=True):
        state = optimizer.state[p]
        if not state:
            state.update(step=counter(), **_no_variance(p))
        step = state["step"].add_(1).item()
        floor = dtypes.finfo(p.dtype).eps if eps1 is None else eps1
        v = _variance(state, g.square(), step ** group["beta2_decay"], floor)
        u = g / v.sqrt().clamp_min_(floor)
        rate = _rms(p).clamp_min_(eps2) / (_rms(u) / group["d"]).clamp_min_(1)
        rate *= min(lr, step**-0.5)
        if group["weight_decay"]:
            p.mul_(1 - lr * group["weight_decay"])
        p.addcmul_(u, rate, value=1 if group["maximize"] else -1)


def _no_variance(p: Tensor) -> State:
    if p.ndim < 2:
        return {"variance": ops.zeros_like(p)}
    *batch, rows, columns = p.shape
    return {"row_var": p.new_zeros(*batch, rows, 1), "col_var": p.new_zeros(*batch, 1, columns)}


def _variance(state: State, squares: Tensor, share: float, floor: float) -> Tensor:
    """Take `squares` into the running mean, and return that."""
    if "variance" in state:
        return state["variance"].lerp_(squares, share)
    rows = state["row_var"].lerp_(squares.mean(-1, keepdim=True), share)
    columns = state["col_var"].lerp_(squares.mean(-2, keepdim=True), share)
    return rows / rows.mean(-2, keepdim=True).clamp_min_(floor) * columns


def _rms(x: Tensor) -> Tensor:
    return x.norm() / x.numel() ** 0.5
