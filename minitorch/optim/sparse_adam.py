"""Adam for sparse gradients."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import options_of, restore_options, state_lists, step_groups
from minitorch.optim.optimizer import Closure, Group, Optimizer, ParamsT, parameters_of


class SparseAdam(Optimizer):
    """Adam on the rows that a gradient lists. The other rows and their moments stand still.

    It takes sparse gradients only, such as those of `Embedding(sparse=True)`. The states "exp_avg"
    and "exp_avg_sq" are dense.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        if not (lr > 0 and eps > 0):
            raise ValueError(f"SparseAdam: lr and eps must be above 0, but are {lr} and {eps}")
        super().__init__(params, options_of(locals()))
        if any(p.layout.is_sparse for p in parameters_of(self)):
            raise ValueError("SparseAdam takes dense parameters; only their gradients are sparse")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        restore_options(self)

    def step(self, closure: Closure | None = None) -> Any:
        def checked() -> Any:
            loss = None if closure is None else closure()
            if any(
                p._grad is not None and not p._grad.layout.is_sparse for p in parameters_of(self)
            ):
                raise RuntimeError(
                    "SparseAdam does not support dense gradients. Use Adam for those parameters, "
                    "or an embedding with sparse=True."
                )
            return loss

        return step_groups(self, checked, _update, takes_sparse=True)


def _update(
    optimizer: Optimizer, group: Group, params: list[Tensor], gradients: list[Tensor]
) -> None:
    for p in params:
        optimizer.state[p].setdefault("step", 0)
    means, squares = state_lists(optimizer, params, "exp_avg", "exp_avg_sq")
    beta1, beta2 = map(float, group["betas"])
    options = float(group["lr"]), bool(group["maximize"]), beta1, beta2, float(group["eps"])
    for p, g, m, v in zip(params, gradients, means, squares, strict=True):
        optimizer.state[p]["step"] = step = int(optimizer.state[p]["step"]) + 1
        table._sparse_adam_step(p, g, m, v, step, *options)
