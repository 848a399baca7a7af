"""Spectral normalisation, weight / (its largest singular value), in its old form."""

from typing import TypeVar

from minitorch.autograd import no_grad
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.conv import _ConvTransposeNd
from minitorch.nn.modules.module import Module
from minitorch.nn.utils.recompute import RecomputedWeight

M = TypeVar("M", bound=Module)


def checked_dim(module: Module, dim: int | None, n_power_iterations: int) -> int:
    """The weight's dimension of outputs, unless `dim` gives another."""
    if n_power_iterations <= 0:
        raise ValueError(f"spectral_norm: {n_power_iterations=} must be positive")
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    """One row for each slice along `dim`."""
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses of the left and right singular vectors."""
    return [F.normalize(matrix.new_empty(n).normal_(), dim=0, eps=eps) for n in matrix.shape]


@no_grad()
def power_iteration(matrix: Tensor, u: Tensor, v: Tensor, steps: int, eps: float) -> None:
    """Turn `u`, then `v`, towards the singular vectors of the largest value, in place."""
    for _ in range(steps):
        u.copy_(F.normalize(matrix @ v, dim=0, eps=eps))
        v.copy_(F.normalize(u @ matrix, dim=0, eps=eps))


def singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """The value that belongs to the singular vectors `u` and `v`."""
    # Copies, so that a second forward may move `u` and `v` before the first one's backward.
    return u.clone() @ (matrix @ v.clone())


class SpectralNorm(RecomputedWeight):
    """The hook that `spectral_norm` installs."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, training: bool = False) -> Tensor:
        weight, u, v = self.members(module)
        matrix = as_matrix(weight, self.dim)
        if training:
            power_iteration(matrix.t(), v, u, self.n_power_iterations, self.eps)
        return weight / singular_value(matrix, u, v)


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divide a weight by its spectral norm. Each forward in training improves the estimate."""
    dim = checked_dim(module, dim, n_power_iterations)
    hook = SpectralNorm(name, n_power_iterations, dim, eps)
    weight = hook.replaced_parameter(module)
    hook.install(module, weight, *random_directions(as_matrix(weight, dim), eps))
    setattr(module, name, weight.data)  # so that initialisers still reach the parameter
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Undo `spectral_norm`, keeping the weight's value."""
    SpectralNorm.uninstall(module, name)
    return module
