"""Activations. With `inplace`, the result is written over the input."""

from typing import Any

from minitorch import ops
from minitorch.core import dtypes, gate
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import widened
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.generated.nn import softsign, tanhshrink
from minitorch.planning import autocast

__all__ = [
    "celu",
    "celu_",
    "elu",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "rrelu",
    "rrelu_",
    "selu",
    "selu_",
    "silu",
    "softmax",
    "softmin",
    "softshrink",
    "softsign",
    "tanhshrink",
    "threshold",
]  # fmt: skip

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@declare("function")
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)

    It acts on each element, for any shape.
    """
    return table.relu_(input) if inplace else table.relu(input)


@declare("function")
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x clamped to [0, 6]

    It acts on each element, for any shape.
    """
    return (table.hardtanh_ if inplace else table.hardtanh)(input, 0, 6)


@declare("function")
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x clamped to [min_val, max_val]

    It acts on each element, for any shape.
    """
    if not arguments.tensor("hardtanh", "input", input).is_floating_point():
        min_val, max_val = int(min_val), int(max_val)
    return (table.hardtanh_ if inplace else table.hardtanh)(input, min_val, max_val)


@declare("function")
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x if x > 0 else negative_slope * x

    It acts on each element, for any shape.
    """
    return (table.leaky_relu_ if inplace else table.leaky_relu)(input, negative_slope)


@declare("function")
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with slopes from [lower, upper]: in training random ones, else their mean.

    It acts on each element, for any shape.
    """
    if not lower <= upper:
        raise RuntimeError(f"rrelu: {lower=} must not be more than {upper=}")
    dtypes.require("rrelu", arguments.tensor("rrelu", "input", input).dtype, "float")
    if not training or input.is_meta:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    leaks = input.to_dense() <= 0  # only these draw, which keeps the stream PyTorch's
    draws = leaks.new_empty(int(leaks.sum()), dtype=dtypes.float64).uniform_(lower, upper)
    slopes = ops.ones_like(leaks, dtype=input.dtype).masked_scatter_(leaks, draws.to(input.dtype))
    return input.mul_(slopes) if inplace else input * slopes


@declare("function")
def rrelu_(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False
) -> Tensor:
    """`rrelu`, in place."""
    return rrelu(input, lower, upper, training, inplace=True)


@declare("function")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learned slope: one for all, or one for each channel.

    Input (N, C, ...) keeps its shape. The weight is (1,) or (C,).
    """
    input, weight = autocast.lower(
        arguments.tensor("prelu", "input", input), arguments.tensor("prelu", "weight", weight)
    )
    channels = input._shape[1] if input.ndim > 1 else 1
    if weight._shape not in ((), (1,), (channels,)) or weight.dtype is not input.dtype:
        raise RuntimeError(
            f"prelu: input {input._shape} needs 1 or {channels} slopes of {input.dtype}, "
            f"but weight is {weight.dtype} {weight._shape}"
        )
    shape = (-1, *[1] * (input.ndim - 2)) if input.ndim else ()
    return table._prelu(input, weight.reshape(shape))


@declare("function")
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x if x > threshold else value

    It acts on each element, for any shape.
    """
    return (table.threshold_ if inplace else table.threshold)(input, threshold, value)


@declare("function")
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x if x > 0 else alpha * (exp(x) - 1)

    It acts on each element, for any shape.
    """
    return (table.elu_ if inplace else table.elu)(input, alpha)


@declare("function")
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The scaled `elu` that keeps a mean of 0 and a variance of 1.

    It acts on each element, for any shape.
    """
    if inplace:
        return writing.assign("selu", input, selu)
    return (table.elu(widened(input), SELU_ALPHA) * SELU_SCALE).to(input.dtype)


@declare("function")
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x if x > 0 else alpha * (exp(x / alpha) - 1)

    It acts on each element, for any shape.
    """
    if alpha == 0:
        raise RuntimeError("celu: alpha divides the input, so it cannot be 0")
    return (table._celu_ if inplace else table._celu)(input, alpha)


@declare("function")
def selu_(input: Tensor) -> Tensor:
    """`selu`, in place."""
    return selu(input, inplace=True)


@declare("function")
def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`celu`, in place."""
    return celu(input, alpha, inplace=True)


@declare("function")
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution's CDF at x, or with "tanh" an approximation of it.

    It acts on each element, for any shape.
    """
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    arguments.tensor("gelu", "input", input)
    return table._gelu(input) if approximate == "none" else table._gelu_tanh(input)


@declare("function")
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x * sigmoid(x)

    It acts on each element, for any shape.
    """
    return table.silu_(input) if inplace else table.silu(input)


@declare("function")
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * tanh(softplus(x))

    It acts on each element, for any shape.
    """
    return table.mish_(input) if inplace else table.mish(input)


@declare("function")
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6

    It acts on each element, for any shape.
    """
    return table.hardsigmoid_(input) if inplace else table.hardsigmoid(input)


@declare("function")
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * hardsigmoid(x)

    It acts on each element, for any shape.
    """
    return table.hardswish_(input) if inplace else table.hardswish(input)


@declare("function")
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 if |x| <= lambd else x

    It acts on each element, for any shape.
    """
    return input.masked_fill(input.abs() <= lambd, 0)


@declare("function")
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """x moved towards 0 by `lambd`, and no further.

    It acts on each element, for any shape.
    """
    if lambd < 0:
        raise RuntimeError(f"softshrink: lambd must not be negative, but is {lambd}")
    return table._softshrink(input, lambd)


@declare("function")
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, gated by the sigmoid of the second.

    With the default `dim`, (..., 2 * C) becomes (..., C).
    """
    if not input.ndim or input.size(dim) % 2:
        raise RuntimeError(f"glu: cannot halve dimension {dim} of shape {input._shape}")
    return table._glu(*input.chunk(2, dim))


def _softmax_dim(op: str, input: Tensor, dim: int | None) -> int:
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
        gate.warn(f"{op}: an implicit dimension is deprecated. Pass dim={dim}.", stacklevel=3)
    return dim


@declare("function")
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`

    The result has the input's shape, (...), and sums to 1 along `dim`.
    """
    return ops.softmax(input, _softmax_dim("softmax", input, dim), dtype)


@declare("function")
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """softmax(-x)

    The result has the input's shape, (...), and sums to 1 along `dim`.
    """
    return ops.softmax(-input, _softmax_dim("softmin", input, dim), dtype)


@declare("function")
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """x - log(sum(exp(x))) along `dim`

    The result has the input's shape, (...). Along `dim` it holds log-probabilities.
    """
    return ops.log_softmax(input, _softmax_dim("log_softmax", input, dim), dtype)


@declare("function")
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable sample of a category. If `hard` it is one-hot, with the soft gradient.

    Logits (..., C) give a sample (..., C). The lower `tau`, the nearer it is to one-hot.
    """
    noise = logits.new_empty(logits._shape).exponential_().log()
    soft = ((logits - noise) / tau).softmax(dim)
    if not hard:
        return soft
    winners = logits.new_zeros(logits._shape).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
    return winners - soft.detach() + soft
