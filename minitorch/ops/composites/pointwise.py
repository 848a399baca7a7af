"""Other names for elementwise ops."""

from minitorch.core.tensor import Tensor


def maximum(self: Tensor, other: Tensor) -> Tensor:
    return self.maximum(other)


def minimum(self: Tensor, other: Tensor) -> Tensor:
    return self.minimum(other)
