"""Batch and group norm on blocked data."""

from collections.abc import Callable
from typing import Any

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
    lanes = grad._blocked() or buffers.to_blocked(grad._plain_array())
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
    if not _suits(input):
        return NotImplemented
    means = variances = None
    if running_mean is not None and running_var is not None:
        means, variances = running_mean._plain_array(), running_var._plain_array()
        if not (means.flags.carray and variances.flags.carray):
            return NotImplemented
    source = operands.blocked(input)
    scalings = buffers.empty((source.shape[1], 3, BLOCK))
    mean, invstd = buffers.empty(input._shape[1:2]), buffers.empty(input._shape[1:2])
    options = (eps, means, variances, momentum, training)
    _kernels.batch_forward(
        source, optional(weight), optional(bias), scalings, mean, invstd, *options
    )
    recipe = Normalized(frozen(source), scalings)
    output = from_blocked(Blocked(input._shape, order=input._channels_last(), recipe=recipe))
    return output, from_array(mean), from_array(invstd)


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
    if not _suits(input):
        return NotImplemented
    return _backward(_kernels.batch_backward, grad, input, weight, mean, invstd, training, requests)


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
