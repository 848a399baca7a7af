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


def _tap_dtype(window: Window) -> np.dtype:
    return np.dtype(np.uint8 if math.prod(window.kernel) <= 256 else np.int32)


def max_pool(input: Tensor, window: Window) -> Any:
    if wastes_blocks(input._shape):
        return NotImplemented
    shape, order = (*input._shape[:2], *window.output), input._channels_last()
    output, values = operands.new_blocked(shape, order)
    taps, winners = operands.new_blocked(shape, order, _tap_dtype(window))
    _native.pooling.max_forward(operands.blocked(input), values, winners, shape[1], *window[2:])
    return output, taps


def max_pool_backward(grad: Tensor, taps: Tensor, window: Window, requests: Requests) -> Any:
    if taps.dtype is dtypes.int32 and not taps._is_blocked:  # the plain kernel's
        return NotImplemented
    result, output = operands.blocked_output(requests[0], (*grad._shape[:2], *window.input))
    _native.pooling.max_backward(
        operands.blocked(grad), operands.blocked(taps), output, *window[2:]
    )
    return result


def _sliding(averaging: Averaging, window: Window) -> tuple[Any, ...]:
    divisor = averaging.divisor or 0
    return window.kernel, window.stride, window.padding, averaging.count_include_pad, divisor


def avg_pool(input: Tensor, averaging: Averaging) -> Any:
    if wastes_blocks(input._shape):
        return NotImplemented
    shape = (*input._shape[:2], *averaging.output)
    result, values = operands.new_blocked(shape, input._channels_last())
    source = operands.blocked(input)
    if averaging.window:
        _native.pooling.average_forward(source, values, *_sliding(averaging, averaging.window))
    else:
        _native.pooling.adaptive_forward(source, values)
    return result


def avg_pool_backward(grad: Tensor, averaging: Averaging, requests: Requests) -> Any:
    if wastes_blocks(shape := (*grad._shape[:2], *averaging.input)):
        return NotImplemented
    result, output = operands.blocked_output(requests[0], shape)
    source = operands.blocked(grad)
    if averaging.window:
        _native.pooling.average_backward(source, output, *_sliding(averaging, averaging.window))
    else:
        _native.pooling.adaptive_backward(source, output)
    return result
