"""Weight normalisation, weight = g * v / |v|, in its old form with `weight_g` and `weight_v`."""

from typing import TypeVar

from minitorch.core import shapes
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter
from minitorch.nn.utils.recompute import RecomputedWeight

M = TypeVar("M", bound=Module)

WHOLE = -1  # as `dim`, one length for the whole tensor


def lengths(v: Tensor, dim: int) -> Tensor:
    """The length of each slice along `dim`."""
    if dim == WHOLE:
        return v.norm()
    others = [d for d in range(v.ndim) if d != shapes.wrap_dim("weight_norm", dim, v.ndim)]
    return v.norm(2, others, keepdim=True) if others else v.abs()


def with_lengths(g: Tensor, v: Tensor, dim: int) -> Tensor:
    """`v`, with each slice along `dim` scaled to its length in `g`."""
    return v * (g / lengths(v, dim))


class WeightNorm(RecomputedWeight):
    """The hook that `weight_norm` installs."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, WHOLE if dim is None else dim

    def compute_weight(self, module: Module, training: bool = False) -> Tensor:
        g, v = self.members(module)
        return with_lengths(g, v, self.dim)


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learn the length and the direction of each slice along `dim` separately."""
    hook = WeightNorm(name, dim)
    weight = hook.replaced_parameter(module).detach()
    hook.install(module, Parameter(lengths(weight, hook.dim)), Parameter(weight))
    setattr(module, name, hook.compute_weight(module))
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Undo `weight_norm`, keeping the weight's value."""
    WeightNorm.uninstall(module, name)
    return module
