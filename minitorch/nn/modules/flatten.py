"""Layers that merge and split dimensions."""

from collections.abc import Sequence

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.nn.modules.layer import Layer

__all__ = ["Flatten", "Unflatten"]


class Flatten(Layer, function=ops.flatten):
    """Merges the dimensions from `start_dim` to `end_dim`."""

    start_dim: int = 1
    end_dim: int = -1


class Unflatten(Layer):
    """Splits `dim` into dimensions of the given sizes."""

    dim: int
    unflattened_size: Sequence[int]

    def _settle(self) -> None:
        if not isinstance(self.unflattened_size, tuple | list):
            raise TypeError(f"Unflatten needs a tuple of sizes, but got {self.unflattened_size!r}")

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
