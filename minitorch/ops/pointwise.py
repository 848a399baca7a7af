"""Elementwise functions composed of the table's."""

import math

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.promotion import require_within, result_type
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float, doubled, widened

__all__ = [
    "bitwise_left_shift", "bitwise_right_shift", "deg2rad", "exp2", "float_power", "fmax", "fmin",
    "frac", "heaviside", "logaddexp2", "logit", "positive", "rad2deg", "rsub", "signbit", "sinc",
]  # fmt: skip

atanh, erfc = table.atanh, table.erfc  # stored pickles look for them here


@declare("function, method, inplace, out")
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """log(x / (1 - x)), the inverse of sigmoid, after clamping x to [eps, 1 - eps]."""
    if eps is None or eps < 0:
        return table._logit(input)
    input = as_float(input)
    x = widened(input)
    return table._logit(table._where(x < eps, eps, x.clamp_max(1 - eps))).to(input.dtype)


@declare("function, method, inplace, out")
def sinc(input: Tensor) -> Tensor:
    """sin(pi x) / (pi x), and 1 at 0."""
    x = doubled(input)
    is_small = x.abs() < 0.01  # where the quotient's derivative cancels
    square = (x.where(is_small, 0) * math.pi).square()
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    # Half turns come off before pi rounds the angle, so that whole numbers give 0.
    x = x.where(~is_small, 1)
    half_turns = x.detach().real.round()
    sine = ((x - half_turns) * math.pi).sin() * (1 - 2 * (half_turns % 2))
    return series.where(is_small, sine / math.pi / x).to(as_float(input).dtype)


@declare("function, method, inplace, out")
def exp2(input: Tensor) -> Tensor:
    """2 ** x"""
    return 2.0**input


@declare("function, method, inplace, out")
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return input * math.radians(1)


@declare("function, method, inplace, out")
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return input * math.degrees(1)


@declare("function, method, inplace, out")
def frac(input: Tensor) -> Tensor:
    """The part after the point, with the sign of x."""
    dtypes.require("frac", input.dtype, "float")
    return input - input.trunc()


@declare("function, method, out")
def signbit(input: Tensor) -> Tensor:
    """Where the sign is minus, as it is for -0.0."""
    return input.new_ones(()).copysign(input) < 0


@declare("function, method, out")
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """`maximum`, except that a number wins over NaN."""
    return input.where((input >= other) | other.isnan(), other)


@declare("function, method, out")
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """`minimum`, except that a number wins over NaN."""
    return input.where((input <= other) | other.isnan(), other)


@declare("function, method, out")
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    if input.dtype is dtypes.bool_:
        raise RuntimeError("positive: a bool tensor has no sign. Convert it first.")
    return input


@declare("function, out")
def rsub(input: Tensor, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """other - alpha * input"""
    return table.sub(other, input, alpha=alpha)


@declare("function, method, inplace, out")
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at zero."""
    if input.dtype is not values.dtype:
        raise RuntimeError(f"heaviside: {input.dtype} did not match {values.dtype}. Convert one.")
    return values.where(input == 0, (input > 0).to(input.dtype))


@declare("function, method, out")
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """log2(2 ** input + 2 ** other), without overflow."""
    dtypes.require("logaddexp2", dtype := result_type(input, other), "float")
    a, b, scale = input.double(), other.double(), math.log(2)
    top = a.maximum(b).detach().nan_to_num(0, 0, 0)  # scaling rounds, so only the gaps are scaled
    return (top + table.logaddexp((a - top) * scale, (b - top) * scale) / scale).to(dtype)


@declare("function, method, out")
def float_power(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """input ** exponent, in float64 or complex128."""
    dtype = dtypes.promote_types(result_type(input, exponent), dtypes.float64)
    return table.pow(*[x.to(dtype) if isinstance(x, Tensor) else x for x in (input, exponent)])


@declare("method")
def float_power_(self: Tensor, exponent: Tensor | Number) -> Tensor:
    """`float_power`, in place."""
    if self.dtype is not dtypes.promote_types(self.dtype, dtypes.float64):
        raise RuntimeError(f"float_power_: {self.dtype} cannot hold the result. Use .double().")
    return self.pow_(exponent)


def _shift(input: Tensor | Number, other: Tensor | Number, left: bool) -> Tensor:
    dtype = result_type(input, other)
    if dtype.category != dtypes.INTEGER:
        raise NotImplementedError(f"a bit shift needs integers, not {dtype}")
    require_within("a bit shift", dtype, (input,))
    bits = as_tensor(other, dtypes.int64, getattr(other, "device", "cpu"))
    bits = bits.masked_fill((bits < 0) | (bits > 64), 64)
    result = as_tensor(input, dtypes.int64, getattr(input, "device", "cpu"))
    for part in (bits // 2, bits - bits // 2):  # 2 ** bits at once could overflow
        result = (table.mul if left else table.floor_divide)(result, 2**part)
    return result.to(dtype)


@declare("function, method, inplace, out")
def bitwise_left_shift(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """input << other"""
    return _shift(input, other, left=True)


@declare("function, method, inplace, out")
def bitwise_right_shift(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """input >> other, which keeps the sign."""
    return _shift(input, other, left=False)


@declare("method")
def __lshift__(self: Tensor, other: Tensor | int) -> Tensor:
    """`bitwise_left_shift`, as an operator."""
    return bitwise_left_shift(self, other)


@declare("method")
def __rshift__(self: Tensor, other: Tensor | int) -> Tensor:
    """`bitwise_right_shift`, as an operator."""
    return bitwise_right_shift(self, other)


@declare("method")
def __ilshift__(self: Tensor, other: Tensor | int) -> Tensor:
    """`<<`, in place."""
    return self.copy_(self << other)


@declare("method")
def __irshift__(self: Tensor, other: Tensor | int) -> Tensor:
    """`>>`, in place."""
    return self.copy_(self >> other)


@declare("method")
def __rlshift__(self: Tensor, other: int) -> Tensor:
    """`<<`, with the tensor on its right."""
    return bitwise_left_shift(other, self)


@declare("method")
def __rrshift__(self: Tensor, other: int) -> Tensor:
    """`>>`, with the tensor on its right."""
    return bitwise_right_shift(other, self)
