"""Adam for sparse gradients."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.optim._groupwise import Groupwise, options_of
from minitorch.optim.optimizer import Group, ParamsT


class SparseAdam(Groupwise):
    """Adam on the rows that a gradient lists. The other rows and their moments stand still."""

    _takes_sparse = True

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
        if any(p.is_sparse for p in self._parameters()):
            raise ValueError("SparseAdam takes dense parameters; only their gradients are sparse")

    def _batches(self, group: Group) -> list[Any]:
        if any(p._grad is not None and not p._grad.is_sparse for p in group["params"]):
            raise RuntimeError(
                "SparseAdam does not support dense gradients. Use Adam for those parameters, "
                "or an embedding with sparse=True."
            )
        return super()._batches(group)

    def _initial(self, name: str, p: Tensor) -> Any:
        return 0 if name == "step" else ops.zeros_like(p)

    def _update(self, group: Group, params: list[Tensor], gradients: list[Tensor]) -> None:
        _, means, squares = self._state_lists(params, "step", "exp_avg", "exp_avg_sq")
        beta1, beta2 = map(float, group["betas"])
        options = float(group["lr"]), bool(group["maximize"]), beta1, beta2, float(group["eps"])
        for p, g, m, v in zip(params, gradients, means, squares, strict=True):
            self.state[p]["step"] = step = int(self.state[p]["step"]) + 1
            table._sparse_adam_step(p, g, m, v, step, *options)
