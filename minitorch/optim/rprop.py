"""Resilient backpropagation (Riedmiller and Braun, 1993)."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import Groupwise, counter, options_of, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT


class Rprop(Groupwise):
    """p -= step_size * sign(g), with a step size for each entry. It suits whole batches.

    A size starts at `lr`, and stays within `step_sizes`. It grows by `etas[1]` while g keeps its
    sign. When the sign turns, the size shrinks by `etas[0]` and the entry sits out that step.

    The states are "step_size", and "prev" for the last gradient.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop: etas must have 0 < etas[0] < 1 < etas[1], but is {etas}")
        super().__init__(params, options_of(locals()))

    def step(self, closure: Closure | None = None) -> Any:
        return step_groups(self, closure, _update)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    shrink, grow = group["etas"]
    for p, g in zip(params, gradients, strict=True):
        state = optimizer.state[p]
        if not state:
            state.update(step=counter(), prev=ops.zeros_like(p), step_size=ops.empty_like(p))
            _parts(state["step_size"]).fill_(float(group["lr"]))
        state["step"].add_(1)
        p, g, prev, sizes = map(_parts, (p, g.resolve_conj(), state["prev"], state["step_size"]))
        g = -g if group["maximize"] else g
        agreement = g * prev
        turned = agreement < 0
        factors = ops.ones_like(g).masked_fill_(agreement > 0, grow).masked_fill_(turned, shrink)
        sizes.mul_(factors).clamp_(*group["step_sizes"])
        p.addcmul_(prev.copy_(g).masked_fill_(turned, 0).sign(), sizes, value=-1)


def _parts(x: Tensor) -> Tensor:
    """A complex number steps as two real ones."""
    return ops.view_as_real(x) if x.is_complex() else x
