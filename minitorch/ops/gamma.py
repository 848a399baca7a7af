"""The relatives of the gamma function."""

import math

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.promotion import result_type
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float, doubled

__all__ = ["igamma", "igammac", "mvlgamma", "polygamma"]


def as_floats(op: str, input: Tensor | Number, other: Tensor | Number) -> tuple[Tensor, Tensor]:
    """Both as tensors of the floating-point dtype to which they promote."""
    operands = arguments.operand(op, "input", input), arguments.operand(op, "other", other)
    tensor = arguments.tensor(op, "other", input if isinstance(input, Tensor) else other)
    dtype = result_type(*operands)
    if dtype.category <= dtypes.INTEGER:
        dtype = dtypes.get_default_dtype()
    dtypes.require(op, dtype, "float")
    first, second = (
        x.to(dtype) if isinstance(x, Tensor) else tensor.new_full((), x, dtype=dtype)
        for x in operands
    )
    return first, second


@declare("function, method, inplace, out")
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The share of the gamma distribution of shape `input` that lies below `other`.

    This is the regularised lower incomplete gamma function. Only `other` has a gradient.
    """
    return table._gammainc(*as_floats("igamma", input, other))


@declare("function, method, inplace, out")
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """1 - igamma(input, other), which stays accurate where it is small."""
    return table._gammaincc(*as_floats("igammac", input, other))


@declare("function, out")
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`th derivative of `digamma`."""
    if (n := arguments.integer("polygamma", "n", n)) < 0:
        raise RuntimeError(f"polygamma: n counts derivatives, so it cannot be {n}")
    return table._polygamma(input, n) if n else input.digamma()


@declare("method, inplace", name="polygamma")
def tensor_polygamma(self: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, self)


@declare("function, method, inplace, out")
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions, for elements above (p - 1) / 2."""
    if (p := arguments.integer("mvlgamma", "p", p)) < 1:
        raise RuntimeError(f"mvlgamma: p counts dimensions, so it cannot be {p}")
    halves = table._arange(0, 1, p, dtypes.float64, input.device) / 2
    total = (doubled(input).unsqueeze(-1) - halves).lgamma().sum(-1)
    return (total + p * (p - 1) / 4 * math.log(math.pi)).to(as_float(input).dtype)
