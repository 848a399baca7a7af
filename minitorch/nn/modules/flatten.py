"""Layers that merge and split dimensions."""

from collections.abc import Sequence

from minitorch.core.tensor import Tensor
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe

__all__ = ["Flatten", "Unflatten"]


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim`.

    By default (N, C, H, W) becomes (N, C * H * W).
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return describe(self, "start_dim", "end_dim")


class Unflatten(Module):
    """Splits `dim` into dimensions of the given sizes.

    With `dim` 1 and sizes (C, L), input (N, C * L) becomes (N, C, L).
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        if not isinstance(unflattened_size, tuple | list):
            raise TypeError(f"Unflatten needs a tuple of sizes, but got {unflattened_size!r}")
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return describe(self, "dim", "unflattened_size")
