"""Copies of views."""

from minitorch.core.tensor import Tensor


def channels(self: Tensor, first: int, count: int) -> Tensor:
    return self.narrow(1, first, count).clone()
