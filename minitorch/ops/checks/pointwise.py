"""Checks of elementwise ops."""

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.promotion import result_type
from minitorch.core.tensor import Tensor


def subtract(self: Tensor | Number, other: Tensor | Number, alpha: Number) -> None:
    for operand in (self, other):
        if operand.dtype is dtypes.bool_ if isinstance(operand, Tensor) else type(operand) is bool:
            raise NotImplementedError("sub: Subtraction is not supported for bools. Use ~ or ^.")


def subtract_from(self: Tensor | Number, other: Tensor | Number) -> None:
    subtract(other, self, 1)


def power(self: Tensor | Number, exponent: Tensor | Number) -> None:
    if type(exponent) is int and exponent < 0 and not result_type(self, exponent).is_floating_point:
        raise RuntimeError("pow: Integers to negative integer powers are not allowed. Use float().")


def limits(self: Tensor, min_val: Number, max_val: Number) -> None:
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} cannot be greater than max_val {max_val}")
