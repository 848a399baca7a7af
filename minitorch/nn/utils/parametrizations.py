"""Weight norm, spectral norm and orthogonality as parametrizations."""

from typing import Any, TypeVar

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.module import Module
from minitorch.nn.utils.orthogonal import _Orthogonal
from minitorch.nn.utils.parametrize import register_parametrization
from minitorch.nn.utils.spectral_norm import (
    as_matrix,
    checked_dim,
    power_iteration,
    random_directions,
    singular_value,
)
from minitorch.nn.utils.weight_norm import WHOLE, lengths, with_lengths

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

M = TypeVar("M", bound=Module)

_WARM_UP_ITERATIONS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = WHOLE if dim is None else dim

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return with_lengths(g, v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return lengths(weight, self.dim), weight


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """weight = g * v / |v| for each slice along `dim`. Checkpoints of the old form load too."""

    def rename_old_keys(_: Module, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for index, suffix in enumerate(("_g", "_v")):
            if (old := f"{prefix}{name}{suffix}") in state_dict:
                state_dict[f"{prefix}parametrizations.{name}.original{index}"] = state_dict.pop(old)

    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(rename_old_keys)
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = as_matrix(weight, dim)
            u, v = random_directions(matrix, eps)
            power_iteration(matrix, u, v, _WARM_UP_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = as_matrix(weight, self.dim)
        if self.training:
            power_iteration(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / singular_value(matrix, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divide a weight by its spectral norm. Each read in training improves the estimate."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {name!r}")
    dim = checked_dim(module, dim, n_power_iterations)
    normalization = _SpectralNorm(weight, n_power_iterations, dim, eps)
    return register_parametrization(module, name, normalization)


def orthogonal(
    module: M,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> M:
    """Keep the rows or the columns of a weight (..., M, N) orthonormal, whichever are fewer.

    `orthogonal_map` is "matrix_exp", "cayley" or "householder". `use_trivialization` measures the
    weight from a stored square matrix, which speeds up training and lets any weight be assigned.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor) or weight.ndim < 2:
        raise ValueError(f"orthogonal: {type(module).__name__} has no matrix {name!r}")
    mapping = _Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, mapping, unsafe=True)
