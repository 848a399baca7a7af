"""Max and average pooling on blocked data."""

import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes
from minitorch.core.layouts import wastes_blocks
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Averaging, Window
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import are_floats, as_bits, bits_of
from minitorch.kernels.marks import any_dtype


def _tap_dtype(window: Window) -> np.dtype:
    return np.dtype(np.uint8 if math.prod(window.kernel) <= 256 else np.int32)


@any_dtype
def max_pool(input: Tensor, window: Window) -> Any:
    if wastes_blocks(input._shape) or not are_floats(input):
        return NotImplemented
    shape, order = (*input._shape[:2], *window.output), input._channels_last()
    output, values = operands.new_blocked(shape, order, input.dtype.numpy)
    taps, winners = operands.new_blocked(shape, order, _tap_dtype(window))
    _native.pooling.max_forward(bits_of(input), as_bits(values), winners, shape[1], *window[2:])
    return output, taps


@any_dtype
def max_pool_backward(grad: Tensor, taps: Tensor, window: Window, requests: Requests) -> Any:
    has_plain_taps = taps.dtype is dtypes.int32 and not taps._is_blocked  # the plain kernel's
    if has_plain_taps or not are_floats(grad):
        return NotImplemented
    shape = (*grad._shape[:2], *window.input)
    result, output = operands.blocked_output(requests[0], shape, None, grad.dtype.numpy)
    _native.pooling.max_backward(
        bits_of(grad), operands.blocked(taps), as_bits(output), *window[2:]
    )
    return result


def _sliding(averaging: Averaging, window: Window) -> tuple[Any, ...]:
    divisor = averaging.divisor or 0
    return window.kernel, window.stride, window.padding, averaging.count_include_pad, divisor


@any_dtype
def avg_pool(input: Tensor, averaging: Averaging) -> Any:
    if wastes_blocks(input._shape) or not are_floats(input):
        return NotImplemented
    shape = (*input._shape[:2], *averaging.output)
    result, values = operands.new_blocked(shape, input._channels_last(), input.dtype.numpy)
    arrays = bits_of(input), as_bits(values)
    if averaging.window:
        _native.pooling.average_forward(*arrays, *_sliding(averaging, averaging.window))
    else:
        _native.pooling.adaptive_forward(*arrays)
    return result


@any_dtype
def avg_pool_backward(grad: Tensor, averaging: Averaging, requests: Requests) -> Any:
    if wastes_blocks(shape := (*grad._shape[:2], *averaging.input)) or not are_floats(grad):
        return NotImplemented
    result, output = operands.blocked_output(requests[0], shape, None, grad.dtype.numpy)
    arrays = bits_of(grad), as_bits(output)
    if averaging.window:
        _native.pooling.average_backward(*arrays, *_sliding(averaging, averaging.window))
    else:
        _native.pooling.adaptive_backward(*arrays)
    return result
