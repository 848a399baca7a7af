"""Checks of elementwise ops."""

from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor


def limits(self: Tensor, min_val: Number, max_val: Number) -> None:
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} cannot be greater than max_val {max_val}")
