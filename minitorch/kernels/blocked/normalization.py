"""Batch and group norm on blocked data, and layer norm on plain rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.layouts import BLOCKED_FORMATS
from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import contiguous, optional

_kernels = _native.normalization


def _suits(input: Tensor) -> bool:
    return input.ndim in BLOCKED_FORMATS and 0 not in input._shape


def _forward(
    kernel: Callable[..., None],
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Shape,
    *options: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    output, values = operands.new_blocked(input._shape, input._channels_last())
    (mean, means), (invstd, invstds) = (operands.new_plain(statistics) for _ in range(2))
    kernel(
        operands.blocked(input), optional(weight), optional(bias), values, means, invstds, *options
    )
    return output, mean, invstd


def _backward(
    kernel: Callable[..., None],
    grad: Tensor,
    input: Tensor,
    saved: tuple[Tensor | None, ...],
    option: int,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    outputs = [operands.blocked_output(requests[0], input._shape, input._channels_last())]
    outputs += [operands.plain_output(request, input._shape[1:2]) for request in requests[1:]]
    results, targets = zip(*outputs, strict=True)
    kernel(operands.blocked(grad), operands.blocked(input), *map(optional, saved), *targets, option)
    return results


def _as_image(rows: Tensor) -> Tensor:
    """(rows, channels) as one image with a pixel for each row."""
    return from_array(rows._look().T[None])


def _as_rows(image: Tensor) -> Tensor:
    """The inverse of `_as_image`, for a new blocked tensor."""
    if lanes := image._blocked():
        lanes.order = (0, 2, 1)
    return from_array(image._look()[0].T)


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    image = _as_image(input) if input.ndim == 2 else input
    running = [None if s is None else s._look() for s in (running_mean, running_var)]
    if not _suits(image) or not all(s is None or s.flags.carray for s in running):
        return NotImplemented
    options = (eps, *running, momentum, training)
    output, *rest = _forward(
        _kernels.batch_forward, image, weight, bias, input._shape[1:2], *options
    )
    return output if image is input else _as_rows(output), *rest


def batch_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    training: bool,
    eps: float,
    requests: Requests,
) -> Any:
    is_rows = input.ndim == 2
    if is_rows:
        grad, input = _as_image(grad), _as_image(input)
    if not _suits(input):
        return NotImplemented
    saved = (weight, mean, invstd)
    result, *rest = _backward(_kernels.batch_backward, grad, input, saved, training, requests)
    return _as_rows(result) if is_rows and result is not None else result, *rest


def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Any:
    if not _suits(input):
        return NotImplemented
    batch, channels = input._shape[:2]
    return _forward(_kernels.group_forward, input, weight, bias, (batch, groups), eps, channels)


def group_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    groups: int,
    eps: float,
    requests: Requests,
) -> Any:
    if not _suits(input):
        return NotImplemented
    saved = (weight, mean, invstd)
    return _backward(_kernels.group_backward, grad, input, saved, input._shape[1], requests)


def _matrix_shape(input: Tensor, rank: int) -> tuple[int, int]:
    return math.prod(input._shape[:-rank]), math.prod(input._shape[-rank:])


def _flat(parameter: Tensor | None) -> np.ndarray | None:
    return None if parameter is None else contiguous(parameter).reshape(-1)


def layer_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, rank: int, eps: float
) -> Any:
    if 0 in input._shape:
        return NotImplemented
    shape = _matrix_shape(input, rank)
    output, values = operands.new_plain(input._shape)
    (mean, means), (invstd, invstds) = (operands.new_plain(shape[:1]) for _ in range(2))
    rows = contiguous(input).reshape(shape)
    _kernels.layer_forward(
        rows, _flat(weight), _flat(bias), values.reshape(shape), means, invstds, eps
    )
    return output, mean, invstd


def layer_norm_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    rank: int,
    eps: float,
    requests: Requests,
) -> Any:
    if 0 in input._shape:
        return NotImplemented
    shape = _matrix_shape(input, rank)
    outputs = [operands.plain_output(requests[0], input._shape, shape)]
    outputs += [operands.plain_output(r, input._shape[-rank:], shape[1:]) for r in requests[1:]]
    results, targets = zip(*outputs, strict=True)
    grads, rows = contiguous(grad).reshape(shape), contiguous(input).reshape(shape)
    _kernels.layer_backward(grads, rows, _flat(weight), _flat(mean), _flat(invstd), *targets)
    return results
