"""Batch and group norm on blocked data."""

import functools
import math
from collections.abc import Callable
from typing import Any

from minitorch import _native
from minitorch.core import buffers, devices, dtypes, steps
from minitorch.core.buffers import Blocked
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS, strided
from minitorch.core.requests import Requests
from minitorch.core.shapes import Order
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import as_bits, contiguous, optional
from minitorch.kernels.marks import any_dtype

_kernels = _native.normalization
_NORMALIZE = _native.steps.find_loop("normalize")
_STRETCH = 256  # about how many pixels share a partial sum


def _suits(input: Tensor, grad: Tensor | None, *per_channel: Tensor | None) -> bool:
    return (
        len(input._shape) in BLOCKED_FORMATS
        and 0 not in input._shape
        and operands.are_floats(input)
        and (grad is None or grad.dtype is input.dtype)
        and all(x is None or x.dtype is dtypes.float32 for x in per_channel)
    )


def _backward(
    kernel: Callable[..., None],
    lanes: tuple[Blocked, Blocked],
    order: Order,
    weight: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    requests: Requests,
    *options: Any,
) -> tuple[Tensor | None, ...]:
    grad, input = lanes
    shape, target = input.shape, requests[0].target
    input_grad: Tensor | None
    to_input: operands.NativeRequest
    if target is not None and target._storage.buffer is grad and grad.order == order:
        input_grad, to_input = target, (grad.writable(), requests[0].adds)
    else:
        input_grad, to_input = operands.blocked_output(requests[0], shape, order, input.dtype)
    weight_grad, to_weight = operands.plain_output(requests[1], shape[1:2])
    bias_grad, to_bias = operands.plain_output(requests[2], shape[1:2])
    saved = as_bits(input.array), optional(weight), contiguous(mean), contiguous(invstd)
    kernel(as_bits(grad.array), *saved, as_bits(to_input), to_weight, to_bias, *options)
    return input_grad, weight_grad, bias_grad


@any_dtype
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
    """Measures the statistics. Applying them is a formula, which the next ones can join."""
    if not _suits(input, None, weight, bias, running_mean, running_var):
        return NotImplemented
    means = variances = None
    if running_mean is not None and running_var is not None:
        means, variances = running_mean._plain_array(), running_var._plain_array()
        if not (means.flags.carray and variances.flags.carray):
            return NotImplemented
    source, shape = operands.lanes_of(input), input._shape
    blocks = source.values._shape[1]
    scalings = buffers.new_tensor((blocks, 3, BLOCK), dtypes.float32)
    mean = buffers.new_tensor(shape[1:2], dtypes.float32)
    invstd = buffers.new_tensor(shape[1:2], dtypes.float32)
    found = map(Tensor._plain_array, (scalings, mean, invstd))  # no array may outlive the call
    options = (eps, means, variances, momentum, training)
    _kernels.batch_forward(
        as_bits(source.array), optional(weight), optional(bias), *found, *options
    )
    term = _term_spec(blocks, len(shape))
    terms = [scalings._window(term, first) for first in (0, BLOCK, 2 * BLOCK)]
    output = Blocked(shape, source.dtype, input._channels_last())
    steps.apply(_NORMALIZE, "float32", (False,), output.values, source.values, *terms, None)
    return from_blocked(output), mean, invstd


@functools.lru_cache(maxsize=256)
def _term_spec(blocks: int, rank: int) -> Spec:
    """One of the three rows of each block's scaling, shaped to broadcast."""
    ones = (1,) * (rank - 2)
    return Spec((blocks, *ones, BLOCK), (3 * BLOCK, *ones, 1), dtypes.float32, devices.cpu, strided)


@any_dtype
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
    if not _suits(input, grad, weight, mean, invstd):
        return NotImplemented
    lanes = operands.lanes_of(grad), operands.lanes_of(input)
    batch, blocks, *spatial, _ = lanes[0].values._shape
    pixels = math.prod(spatial)
    images = math.gcd(batch, 1 << (_STRETCH // (pixels + 1)).bit_length())
    stretches = math.gcd(pixels, 1 << (pixels // (8 * _STRETCH)).bit_length())
    sums = buffers.new_tensor((batch // images, blocks, stretches, 2, BLOCK), dtypes.float64)
    steps.run(_native.steps.gradient_sums, (), sums, *[x.values for x in lanes], mean.contiguous())
    order, options = input._channels_last(), (training, sums._plain_array())
    return _backward(
        _kernels.batch_backward, lanes, order, weight, mean, invstd, requests, *options
    )


@any_dtype
def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Any:
    if not _suits(input, None, weight, bias):
        return NotImplemented
    batch, channels = input._shape[:2]
    output, values = operands.new_blocked(input._shape, input._channels_last(), input.dtype.numpy)
    mean, invstd = buffers.empty((batch, groups)), buffers.empty((batch, groups))
    parameters = optional(weight), optional(bias)
    _kernels.group_forward(
        operands.bits_of(input), *parameters, as_bits(values), mean, invstd, eps, channels
    )
    return output, from_array(mean), from_array(invstd)


@any_dtype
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
    if not _suits(input, grad, weight, mean, invstd):
        return NotImplemented
    lanes = operands.lanes_of(grad), operands.lanes_of(input)
    order, channels = input._channels_last(), input._shape[1]
    return _backward(
        _kernels.group_backward, lanes, order, weight, mean, invstd, requests, channels
    )
