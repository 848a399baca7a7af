"""Normalisation: (x - mean) / sqrt(variance + eps) * weight + bias, over various dimensions."""

import math
from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import rounds_once, widened
from minitorch.nn.functional.padding import pad
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "rms_norm",
]


def _check_parameters(op: str, input: Tensor, shape: Shape, **parameters: Tensor | None) -> None:
    """Each has `shape`, and the input's dtype; or float32 if the input has 16 bits."""
    for name, parameter in parameters.items():
        if parameter is None:
            continue
        if not isinstance(parameter, Tensor):
            raise arguments.wrong_type(op, name, parameter, "Tensor")
        if parameter._shape != shape:
            raise RuntimeError(
                f"{op}: input {input._shape} needs a {name} of shape {shape}, "
                f"but got {parameter._shape}"
            )
        dtype = parameter.dtype
        if dtype is not input.dtype and (dtype is not dtypes.float32 or input.dtype.itemsize != 2):
            dtypes.require(op, input.dtype, "float")
            raise RuntimeError(
                f"{op}: the input is {input.dtype}, but {name} is {dtype}. "
                f"Convert one, as with .to({dtype})."
            )


def _channels(op: str, input: Tensor) -> Shape:
    if len(arguments.tensor(op, "input", input)._shape) < 2:
        raise RuntimeError(f"{op}: expected input (N, C, ...), but got shape {input._shape}")
    return input._shape[1:2]


def _check_statistics(
    op: str, input: Tensor, mean: Tensor | None, variance: Tensor | None, optional: bool
) -> None:
    if (mean is None) != (variance is None):
        raise ValueError(f"{op}: give both running_mean and running_var, or neither")
    if mean is None and not optional:
        raise RuntimeError(f"{op}: running_mean and running_var must be given in evaluation mode")
    _check_parameters(op, input, _channels(op, input), running_mean=mean, running_var=variance)


@declare("function")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel: in training over the batch, which updates the running statistics.

    y = (x - mean) / sqrt(var + eps) * weight + bias, for input (N, C, ...). The other tensors are
    (C,).
    """
    op = "batch_norm"
    if arguments.tensor(op, "input", input)._shape == (0,):
        return input.clone()
    channels = _channels(op, input)
    if training and input._shape[0] * math.prod(input._shape[2:]) == 1:
        raise ValueError(
            f"{op}: Expected more than 1 value per channel when training, got input {input._shape}."
            " Call eval() on the model, or give the DataLoader drop_last=True."
        )
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"{op}: eps must be positive, but is {eps}")
    _check_parameters(op, input, channels, weight=weight, bias=bias)
    _check_statistics(op, input, running_mean, running_var, optional=training)
    options = (bool(training), float(momentum), float(eps))
    return table._batch_norm(input, weight, bias, running_mean, running_var, *options)[0]


@declare("function")
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each group of channels of each sample.

    y = (x - mean) / sqrt(var + eps) * weight + bias, over each group of each sample of (N, C, ...).
    Weight and bias are (C,).
    """
    op = "group_norm"
    channels, groups = _channels(op, input), arguments.integer(op, "num_groups", num_groups)
    if groups < 1 or channels[0] % groups:
        raise RuntimeError(
            f"{op}: num_groups={groups} must divide the channels of input {input._shape}"
        )
    _check_parameters(op, input, channels, weight=weight, bias=bias)
    return table._group_norm(input, weight, bias, groups, float(eps))[0]


@declare("function")
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample, or else by the running statistics.

    y = (x - mean) / sqrt(var + eps) * weight + bias, for input (N, C, ...). The other tensors are
    (C,).
    """
    op = "instance_norm"
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    channels, pixels = _channels(op, input), math.prod(input._shape[2:])
    if pixels == 1:
        raise ValueError(
            f"{op}: Expected more than 1 spatial element when training, got input {input._shape}"
        )
    _check_parameters(op, input, channels, weight=weight, bias=bias)
    _check_statistics(op, input, running_mean, running_var, optional=True)
    output = table._group_norm(input, weight, bias, max(channels[0], 1), float(eps))[0]
    if running_mean is not None and running_var is not None and input.numel():
        values, spatial = widened(input.detach()), tuple(range(2, input.ndim))
        means = values.mean(spatial, keepdim=True)
        deviations = values - means
        deviations -= deviations.mean(spatial, keepdim=True)  # the error of rounding the mean
        variances = deviations.square().sum(spatial) / (pixels - 1)
        for running, seen in ((running_mean.detach(), means), (running_var.detach(), variances)):
            running.copy_(running.to(seen.dtype).lerp(seen.mean(0).flatten(), momentum))
    return output


def _trailing_shape(op: str, input: Tensor, normalized_shape: Sequence[int]) -> Shape:
    shape = arguments.integers(op, "normalized_shape", normalized_shape)
    if not shape or arguments.tensor(op, "input", input)._shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"{op}: normalized_shape {shape} must be the last sizes of input {input._shape}"
        )
    return shape


@declare("function")
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last dimensions, whose sizes are `normalized_shape`.

    y = (x - mean) / sqrt(var + eps) * weight + bias, for input (..., *normalized_shape). Weight and
    bias have `normalized_shape`.
    """
    shape = _trailing_shape("layer_norm", input, normalized_shape)
    _check_parameters("layer_norm", input, shape, weight=weight, bias=bias)
    return table._layer_norm(input, weight, bias, len(shape), float(eps))[0]


@declare("function")
def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """x / sqrt(mean(x^2) + eps) * weight, over the last dimensions.

    Input (..., *normalized_shape) keeps its shape. The weight has `normalized_shape`.
    """
    shape = _trailing_shape("rms_norm", input, normalized_shape)
    dtypes.require("rms_norm", input.dtype.to_real(), "float")
    if weight is not None:
        _check_parameters("rms_norm", input, shape, weight=weight.to(input.dtype))
    values = widened(input)
    power = values.square().mean(tuple(range(-len(shape), 0)), keepdim=True)
    output = values * (power + (dtypes.finfo(values.dtype).eps if eps is None else eps)).rsqrt()
    return (output if weight is None else output * weight).to(input.dtype)


@declare("function")
@rounds_once
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """x / (k + alpha * mean(x^2)) ** beta, with the mean over `size` neighbouring channels.

    Input (N, C, *spatial) keeps its shape.
    """
    if input.ndim < 3:
        raise ValueError(f"local_response_norm: expected (N, C, *spatial), got {input._shape}")
    if not input.numel():
        return input.clone()
    squares = pad(input.square(), (0, 0) * (input.ndim - 2) + (size // 2, (size - 1) // 2))
    sums = sum(squares.narrow(1, first, input._shape[1]) for first in range(size))
    return input / (sums * (alpha / size) + k) ** beta
