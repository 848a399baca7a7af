"""For the derivatives of functions of complex numbers."""

import math

from minitorch.core.layouts import contiguous_format
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def paired_up(parts: Tensor) -> Tensor:
    """`view_as_complex` of a copy, which takes any strides and offset."""
    return table.view_as_complex(parts.clone(memory_format=contiguous_format))


def direction(z: Tensor, modulus: Tensor) -> Tensor:
    """z / |z|. At 0 it is 0, and so is its gradient."""
    divisor = modulus.masked_fill(modulus == 0, math.inf).unsqueeze(-1)
    return table.view_as_complex((table.view_as_real(z) / divisor).contiguous())


def arc_divisor(z: Tensor, function: str) -> Tensor:
    """1 / the derivative of an inverse trigonometric or hyperbolic function."""
    match function:
        case "asin":
            return (1 - z * z).sqrt()
        case "acos":
            return -(1 - z * z).sqrt()
        case "asinh":
            return (1 + z * z).sqrt()
        case "acosh":
            return (z - 1).sqrt() * (z + 1).sqrt()
    return 1 + z * z if function == "atan" else 1 - z * z
