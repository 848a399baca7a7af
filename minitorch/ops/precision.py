"""The dtypes that composed ops compute in."""

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import is_tracked


def widened(input: Tensor) -> Tensor:
    """16-bit floats as float32, so that a function of several steps rounds once."""
    return input.float() if input.dtype in (dtypes.float16, dtypes.bfloat16) else input


def doubled(input: Tensor) -> Tensor:
    """As float64, or as complex128 if it is complex."""
    return input.to(dtypes.promote_types(input.dtype, dtypes.float64))


def require_inexact(op: str, input: Tensor) -> None:
    """`require_float`, for an op that takes complex numbers too."""
    if not input.dtype.is_complex:
        require_float(op, input)


def require_float(op: str, input: Tensor) -> None:
    if not input.dtype.is_floating_point:
        raise RuntimeError(f"{op} needs a floating-point tensor, not {input.dtype}. Use .float().")


def widened_float(op: str, input: Tensor) -> Tensor:
    """`widened`, for an op that refuses integers and bools."""
    require_float(op, input)
    return widened(input)


def as_float(input: Tensor) -> Tensor:
    """Integers and bools in the default dtype, and real or complex floats as they are."""
    return input if input.dtype.is_inexact else input.to(dtypes.get_default_dtype())


def guarded_power(base: Tensor, exponent: float) -> Tensor:
    """base ** exponent, with a gradient of 0 where base is 0 and the slope is infinite."""
    if not is_tracked(base) or exponent >= 1:
        return base.sqrt() if exponent == 0.5 else base.pow(exponent)
    zero = base == 0
    power = base.masked_fill(zero, 1).pow(exponent)
    return power.masked_fill(zero, 0 if exponent > 0 else float("inf"))
