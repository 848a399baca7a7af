"""Batch, group and layer norm: (x - mean) / sqrt(variance + eps) * weight + bias."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.core import dtypes
from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.composites.pullback import pull_back

Results = tuple[Tensor, Tensor, Tensor]


def _moments(x: Tensor, dims: Sequence[int]) -> Results:
    """The deviations from the mean, the mean and the variance."""
    mean = x.mean(dims, keepdim=True, dtype=dtypes.float64).to(x.dtype)  # exact for a constant
    deviations = x - mean
    return deviations, mean, deviations.square().mean(dims, keepdim=True)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Shape) -> Tensor:
    if weight is not None:
        x = x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _per_channel(x: Tensor) -> Shape:
    return (x.shape[1], *[1] * (x.ndim - 2))


def _backward(
    normalize: Callable[..., Any],
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    shape: Shape,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    """`normalize(x, weight)` leaves the bias out. `shape` is how the parameters broadcast."""
    gradients: tuple[Tensor | None, ...] = (None, None)
    if requests[0].wanted or requests[1].wanted:
        gradients = pull_back(normalize, (x, weight), [grad], requests[:2])
    return *gradients, grad.sum_to_size(shape).clone() if requests[2].wanted else None


def _flat_bias(gradients: tuple[Tensor | None, ...]) -> tuple[Tensor | None, ...]:
    *others, bias = gradients
    return *others, None if bias is None else bias.flatten()


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Results:
    shape = _per_channel(input)
    if not input.numel():
        deviations, mean, variance = input, input.new_zeros(shape), input.new_ones(shape)
    elif training:
        deviations, mean, variance = _moments(input, [0, *range(2, input.ndim)])
        count = input.numel() // input.shape[1]
        if running_mean is not None:
            running_mean.lerp_(mean.flatten(), momentum)
        if running_var is not None:
            running_var.lerp_(variance.flatten() * count / (count - 1), momentum)
    else:
        assert running_mean is not None and running_var is not None
        mean, variance = running_mean.clone().reshape(shape), running_var.reshape(shape)
        deviations = input - mean
    invstd = (variance + eps).rsqrt()
    return _affine(deviations * invstd, weight, bias, shape), mean.flatten(), invstd.flatten()


def batch_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    training: bool,
    eps: float,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    shape = _per_channel(input)

    def normalize(x: Tensor, weight: Tensor | None) -> Any:
        if training:
            return batch_norm(x, weight, None, None, None, True, 0.0, eps)
        return _affine((x - mean.reshape(shape)) * invstd.reshape(shape), weight, None, shape)

    return _flat_bias(_backward(normalize, grad, input, weight, shape, requests))


def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Results:
    grouped = input.reshape(len(input), groups, math.prod(input.shape[1:]) // groups)
    normalized, mean, invstd = _normalised(grouped, None, None, 1, eps)
    return _affine(normalized.reshape(input.shape), weight, bias, _per_channel(input)), mean, invstd


def group_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    groups: int,
    eps: float,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    def normalize(x: Tensor, weight: Tensor | None) -> Results:
        return group_norm(x, weight, None, groups, eps)

    return _flat_bias(_backward(normalize, grad, input, weight, _per_channel(input), requests))


def layer_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, rank: int, eps: float
) -> Results:
    return _normalised(input.contiguous(), weight, bias, rank, eps)  # as the result must be


def _normalised(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, rank: int, eps: float
) -> Results:
    deviations, mean, variance = _moments(input, range(-rank, 0))
    invstd = (variance + eps).rsqrt()
    return _affine(deviations * invstd, weight, bias, input.shape[-rank:]), mean, invstd


def layer_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    rank: int,
    eps: float,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    def normalize(x: Tensor, weight: Tensor | None) -> Results:
        return layer_norm(x, weight, None, rank, eps)

    return _backward(normalize, grad, input, weight, input.shape[-rank:], requests)
