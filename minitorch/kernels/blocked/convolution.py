"""The three passes of convolution. Each picks its algorithm from the shapes alone."""

import functools
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes, trace
from minitorch.core.buffers import FLOAT32
from minitorch.core.requests import SKIP, Request, Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels.blocked import operands
from minitorch.kernels.marks import any_dtype
from minitorch.kernels.windows import Window

# An input with no more channels than this is read as it is, and not padded to 16.
MOST_PLAIN_CHANNELS = 4
SUM_DTYPES = {dtypes.float32: FLOAT32, dtypes.int16: np.dtype(np.int32)}


class Winograd:
    """`backends.winograd`."""

    enabled = True


@functools.lru_cache(maxsize=1024)
def _winograd_pays(
    name: str, sizes: tuple[int, ...], window: Window, groups: int, threads: int
) -> bool:
    """The cost model's verdict, which also depends on the number of threads."""
    return _native.winograd.pays(name, *sizes, window.input, *window[2:], groups)


class Problem:
    """One convolution, as its forward pass sees it."""

    def __init__(
        self, like: Tensor, channels: tuple[int, int], window: Window, groups: int
    ) -> None:
        self.batch = like._shape[0]
        self.in_channels, self.out_channels = channels
        self.window, self.groups = window, groups
        self.options = (window.stride, window.padding, window.dilation, groups)
        self.sums = SUM_DTYPES[like.dtype]
        self.is_float = like.dtype is dtypes.float32

    def source(self, input: Tensor) -> np.ndarray:
        few = self.is_float and self.groups == 1 and self.in_channels <= MOST_PLAIN_CHANNELS
        return input._look() if few and not input._blocked() else operands.blocked(input)

    def run(self, name: str, *arrays: Any) -> None:
        """The three native modules have the same functions."""
        if self.is_float and self.groups == self.in_channels > 1:
            trace.name_algorithm("depthwise")
            getattr(_native.depthwise, name)(*arrays, *self.options)
        elif self._winograd_pays(name) and getattr(_native.winograd, name)(*arrays, *self.options):
            trace.name_algorithm("winograd")
        else:  # Winograd declines input that is not finite
            trace.name_algorithm("direct")
            getattr(_native.conv, name)(*arrays, *self.options)

    def _winograd_pays(self, name: str) -> bool:
        if not (Winograd.enabled and self.is_float and self.in_channels > MOST_PLAIN_CHANNELS):
            return False
        sizes = (self.batch, self.in_channels, self.out_channels)
        return _winograd_pays(name, sizes, self.window, self.groups, _native.num_threads())

    def input_gradient(
        self, grad: np.ndarray, weight: Tensor, bias: Tensor | None, request: Request, like: Tensor
    ) -> Tensor | None:
        shape = (self.batch, self.in_channels, *self.window.input)
        order = like._channels_last() or weight._channels_last()
        result, output = operands.blocked_output(request, shape, order, self.sums)
        self.run(
            "input_gradient", grad, operands.contiguous(weight), operands.optional(bias), output
        )
        return result

    def parameter_gradients(
        self, grad: np.ndarray, input: Tensor, requests: Requests
    ) -> tuple[Tensor | None, Tensor | None]:
        shape = (self.out_channels, self.in_channels // self.groups, *self.window.kernel)
        weight, to_weight = operands.plain_output(requests[0], shape, dtype=self.sums)
        bias, to_bias = operands.plain_output(requests[1], shape[:1], dtype=self.sums)
        if to_weight:
            self.run("weight_gradient", grad, self.source(input), to_weight, to_bias)
        elif to_bias:
            _native.conv.weight_gradient(grad, None, None, to_bias, *self.options)
        return weight, bias


@any_dtype
def forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Any:
    if input.dtype not in SUM_DTYPES:
        return NotImplemented
    problem = Problem(input, (input._shape[1], weight._shape[0]), window, groups)
    shape = (problem.batch, problem.out_channels, *window.output)
    order = input._channels_last() or weight._channels_last()
    result, output = operands.blocked_output(requests[0], shape, order, problem.sums)
    filters = operands.contiguous(weight)
    problem.run("forward", problem.source(input), filters, operands.optional(bias), output)
    return result


@any_dtype
def input_gradient(
    grad: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Any:
    if grad.dtype not in SUM_DTYPES:
        return NotImplemented
    problem = Problem(grad, (weight._shape[1] * groups, weight._shape[0]), window, groups)
    return problem.input_gradient(operands.blocked(grad), weight, bias, requests[0], grad)


@any_dtype
def weight_gradient(
    grad: Tensor, input: Tensor, window: Window, groups: int, requests: Requests
) -> Any:
    if grad.dtype not in SUM_DTYPES:
        return NotImplemented
    problem = Problem(grad, (input._shape[1], grad._shape[1]), window, groups)
    return problem.parameter_gradients(operands.blocked(grad), input, (requests[0], SKIP))[0]


def backward(
    grad: Tensor, input: Tensor, weight: Tensor, window: Window, groups: int, requests: Requests
) -> tuple[Tensor | None, ...]:
    """All three gradients, so that a plain `grad` is reordered once."""
    problem = Problem(grad, (input._shape[1], weight._shape[0]), window, groups)
    lanes = operands.blocked(grad)
    parameters = problem.parameter_gradients(lanes, input, requests[1:])
    if not requests[0].wanted:
        return None, *parameters
    return problem.input_gradient(lanes, weight, None, requests[0], input), *parameters
