"""Batch and group norm on blocked data, and layer norm on plain rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers
from minitorch.core.buffers import Blocked
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS
from minitorch.core.recipes import Masked, Normalized, frozen
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import contiguous, optional

_kernels = _native.normalization


def _suits(input: Tensor) -> bool:
    return len(input._shape) in BLOCKED_FORMATS and 0 not in input._shape


def _backward(
    kernel: Callable[..., None],
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    option: int,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    shape, order = input._shape, input._channels_last()
    lanes = grad._blocked() or buffers.to_blocked(grad._look())
    # The kernel's first pass applies a mask, which saves ReLU's gradient a pass of its own.
    grads, mask = lanes.contents if type(lanes.contents) is Masked else (lanes.array, None)
    input_grad: Tensor | None
    to_input: operands.NativeRequest
    overwrites = requests[0].target is grad and grad._storage.buffer is lanes
    if overwrites and lanes.order == order and grads.flags.writeable:
        input_grad, to_input = grad, (grads, requests[0].adds)
    else:
        input_grad, to_input = operands.blocked_output(requests[0], shape, order)
    weight_grad, to_weight = operands.plain_output(requests[1], shape[1:2])
    bias_grad, to_bias = operands.plain_output(requests[2], shape[1:2])
    saved = operands.blocked(input), optional(weight), contiguous(mean), contiguous(invstd)
    kernel(grads, *saved, to_input, to_weight, to_bias, option, mask)
    if mask is not None:
        lanes.contents = grads
    return input_grad, weight_grad, bias_grad


def _as_image(rows: Tensor) -> Tensor:
    """(rows, channels) as one image with a pixel for each row."""
    return from_array(rows._look().T[None])


def _as_rows(image: Tensor) -> Tensor:
    """The inverse of `_as_image`, for a new blocked tensor."""
    if lanes := image._blocked():
        lanes.order = (0, 2, 1)
        image = from_blocked(lanes)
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
    """Measures the statistics. The result is a recipe, for the next op to run in its own pass."""
    image = _as_image(input) if len(input._shape) == 2 else input
    if not _suits(image):
        return NotImplemented
    means = variances = None
    if running_mean is not None and running_var is not None:
        means, variances = running_mean._look(), running_var._look()
        if not (means.flags.carray and variances.flags.carray):
            return NotImplemented
    source = operands.blocked(image)
    scalings = buffers.empty((source.shape[1], 3, BLOCK))
    mean, invstd = buffers.empty(input._shape[1:2]), buffers.empty(input._shape[1:2])
    options = (eps, means, variances, momentum, training)
    _kernels.batch_forward(
        source, optional(weight), optional(bias), scalings, mean, invstd, *options
    )
    recipe = Normalized(frozen(source), scalings)
    output = from_blocked(Blocked(image._shape, order=image._channels_last(), recipe=recipe))
    return output if image is input else _as_rows(output), from_array(mean), from_array(invstd)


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
    is_rows = len(input._shape) == 2
    if is_rows:
        grad, input = _as_image(grad), _as_image(input)
    if not _suits(input):
        return NotImplemented
    grads = _backward(
        _kernels.batch_backward, grad, input, weight, mean, invstd, training, requests
    )
    return (_as_rows(grads[0]), *grads[1:]) if is_rows and grads[0] is not None else grads


def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Any:
    if not _suits(input):
        return NotImplemented
    batch, channels = input._shape[:2]
    output, values = operands.new_blocked(input._shape, input._channels_last())
    mean, invstd = buffers.empty((batch, groups)), buffers.empty((batch, groups))
    parameters = optional(weight), optional(bias)
    _kernels.group_forward(
        operands.blocked(input), *parameters, values, mean, invstd, eps, channels
    )
    return output, from_array(mean), from_array(invstd)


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
    channels = input._shape[1]
    return _backward(_kernels.group_backward, grad, input, weight, mean, invstd, channels, requests)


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
    means, invstds = buffers.empty(shape[:1]), buffers.empty(shape[:1])
    rows = contiguous(input).reshape(shape)
    _kernels.layer_forward(
        rows, _flat(weight), _flat(bias), values.reshape(shape), means, invstds, eps
    )
    return output, from_array(means), from_array(invstds)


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
