"""Elementwise functions of how numbers are made up: their steps, exponents and divisors."""

from minitorch.core import dtypes
from minitorch.core.promotion import result_type
from minitorch.core.tensor import Tensor
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float, require_float
from minitorch.ops.shape import broadcast_tensors

__all__ = ["frexp", "gcd", "lcm", "ldexp", "nextafter"]

_Parts = named_results("frexp", ("mantissa", "exponent"))
_FARTHEST = 3000  # a larger exponent takes every float64 to zero or to infinity


def _alike(input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    dtype = result_type(input, other)
    input, other = broadcast_tensors(input.to(dtype), other.to(dtype))
    return input, other


@declare("function, method, inplace, out")
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The float next to each element of `input`, in the direction of `other`."""
    dtypes.require("nextafter", result_type(input, other), "float")
    return table._nextafter(*_alike(input, other))


@declare("function, method, inplace, out")
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """input * 2 ** other"""
    if other.dtype.category != dtypes.INTEGER or not input.is_floating_point():
        return input * 2.0 ** other.to(result_type(as_float(input), other))
    exponent = other.double().clamp(-_FARTHEST, _FARTHEST)
    third = (exponent / 3).trunc()  # the whole power may overflow where the result does not
    scale = 2.0**third
    return (input.double() * 2.0 ** (exponent - 2 * third) * scale * scale).to(input.dtype)


@declare("function, method, out")
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """A mantissa of a size in [0.5, 1) and an int32 exponent, which `ldexp` joins again."""
    require_float("frexp", input)
    exponent = table._exponent(input)
    return _Parts(ldexp(input, -exponent), exponent)


def _divisor(op: str, input: Tensor, other: Tensor) -> Tensor:
    if (dtype := result_type(input, other)).category != dtypes.INTEGER:
        raise NotImplementedError(f"{op} needs integers, not {dtype}. Use .long().")
    return table._gcd(*_alike(input, other))


@declare("function, method, inplace, out")
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of integers, which is 0 for two zeros."""
    return _divisor("gcd", input, other)


@declare("function, method, inplace, out")
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of integers, which is 0 if either is."""
    divisor = _divisor("lcm", input, other)
    return (input // divisor.masked_fill(divisor == 0, 1) * other).abs().to(divisor.dtype)
