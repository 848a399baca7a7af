"""The three passes of convolution. Each picks its algorithm from the shapes alone."""

import functools
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes, trace
from minitorch.core.buffers import FLOAT32
from minitorch.core.layouts import FEW_CHANNELS
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Window
from minitorch.kernels import copying
from minitorch.kernels.blocked.operands import (
    as_bits,
    blocked,
    blocked_output,
    compact,
    contiguous,
    optional,
    plain_output,
)
from minitorch.kernels.marks import any_dtype

PASSES = ("forward", "input_gradient", "weight_gradient", "both_gradients")
DTYPES = (dtypes.float32, dtypes.bfloat16, dtypes.int16)


class Winograd:
    """`backends.winograd`."""

    enabled = True


class Problem:
    """One convolution, as its forward pass sees it, and the algorithm for each pass."""

    def __init__(
        self,
        dtype: dtypes.dtype,
        sizes: tuple[int, int, int],
        window: Window,
        groups: int,
        winograd: bool,
    ) -> None:
        batch, in_channels, out_channels = sizes
        self.input_shape = (batch, in_channels, *window.input)
        self.output_shape = (batch, out_channels, *window.output)
        self.weight_shape = (out_channels, in_channels // groups, *window.kernel)
        self.options = (window.stride, window.padding, window.dilation, groups)
        is_float, is_narrow = dtype.is_floating_point, in_channels <= FEW_CHANNELS
        self.sums = FLOAT32 if is_float else np.dtype(np.int32)  # for a weight and a bias
        self.activations = dtype.numpy if is_float else self.sums
        self.reads_plain = is_float and is_narrow and groups == 1
        self.is_depthwise = is_float and groups == in_channels > 1
        tries_winograd = winograd and is_float and not is_narrow
        self.winograd_passes = {
            name
            for name in (PASSES if tries_winograd else ())
            if _native.winograd.pays(name, *sizes, window.input, *window[2:], groups)
        }

    def source(self, input: Tensor) -> np.ndarray:
        if input._blocked() or not self.reads_plain:
            return blocked(input)
        return input._plain_array() if input.dtype is dtypes.float32 else contiguous(input)

    def run(self, name: str, *arrays: Any) -> None:
        """The three native modules have the same functions."""
        arrays = (*map(as_bits, arrays), *self.options)
        if self.is_depthwise:
            trace.name_algorithm("depthwise")
            getattr(_native.depthwise, name)(*arrays)
        elif name in self.winograd_passes and getattr(_native.winograd, name)(*arrays):
            trace.name_algorithm("winograd")
        else:  # also where Winograd declines the values
            trace.name_algorithm("direct")
            getattr(_native.conv, name)(*arrays)


def _bias(bias: Tensor | None) -> np.ndarray | None:
    if bias is not None and bias.dtype is dtypes.bfloat16:
        bias = copying.converted(bias, dtypes.float32, None)
    return optional(bias)


@functools.lru_cache(maxsize=1024)
def _cached_problem(threads: int, *description: Any) -> Problem:
    """The cost model's verdicts also depend on the number of threads."""
    return Problem(*description)


def _problem(
    like: Tensor, inputs: int, outputs: int, window: Window, groups: int
) -> Problem | None:
    """None for the dtypes that other kernels serve."""
    dtype, sizes = like.dtype, (like._shape[0], inputs, outputs)
    if dtype not in DTYPES:
        return None
    return _cached_problem(_native.num_threads(), dtype, sizes, window, groups, Winograd.enabled)


@any_dtype
def forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Any:
    problem = _problem(input, input._shape[1], weight._shape[0], window, groups)
    if problem is None:
        return NotImplemented
    order = input._channels_last() or weight._channels_last()
    result, output = blocked_output(requests[0], problem.output_shape, order, problem.activations)
    problem.run("forward", problem.source(input), contiguous(weight), _bias(bias), output)
    return compact(result)


@any_dtype
def input_gradient(
    grad: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Any:
    problem = _problem(grad, weight._shape[1] * groups, weight._shape[0], window, groups)
    if problem is None:
        return NotImplemented
    order = grad._channels_last() or weight._channels_last()
    result, output = blocked_output(requests[0], problem.input_shape, order, problem.activations)
    problem.run("input_gradient", blocked(grad), contiguous(weight), _bias(bias), output)
    return compact(result)


@any_dtype
def weight_gradient(
    grad: Tensor, input: Tensor, window: Window, groups: int, requests: Requests
) -> Any:
    problem = _problem(grad, input._shape[1], grad._shape[1], window, groups)
    if problem is None:
        return NotImplemented
    result, output = plain_output(requests[0], problem.weight_shape, None, problem.sums)
    if output:
        problem.run("weight_gradient", blocked(grad), problem.source(input), output, None)
    return result


@any_dtype
def backward(
    grad: Tensor, input: Tensor, weight: Tensor, window: Window, groups: int, requests: Requests
) -> Any:
    """All three gradients, so that `grad` is reordered once, and transformed once for Winograd.

    The engine rounds those of a bfloat16 weight and bias.
    """
    problem = _problem(grad, input._shape[1], weight._shape[0], window, groups)
    if problem is None:
        return NotImplemented
    order = input._channels_last() or weight._channels_last()
    input_grad, to_input = blocked_output(
        requests[0], problem.input_shape, order, problem.activations
    )
    weight_grad, to_weight = plain_output(requests[1], problem.weight_shape)
    bias_grad, to_bias = plain_output(requests[2], problem.weight_shape[:1])
    lanes = blocked(grad)
    input_done = weight_done = False
    if to_input and to_weight and "both_gradients" in problem.winograd_passes:
        trace.name_algorithm("winograd")
        arrays = map(as_bits, (lanes, blocked(input), contiguous(weight), to_input, to_weight))
        input_done, weight_done = _native.winograd.both_gradients(*arrays, *problem.options)
    if to_weight and not weight_done:
        problem.run("weight_gradient", lanes, problem.source(input), to_weight, to_bias)
    elif to_bias:
        _native.conv.weight_gradient(as_bits(lanes), None, None, to_bias, *problem.options)
    if to_input and not input_done:
        problem.run("input_gradient", lanes, contiguous(weight), None, to_input)
    return input_grad, weight_grad, bias_grad
