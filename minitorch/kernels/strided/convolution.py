"""Convolution as one matrix product for each tap: the twin that the native kernels must equal."""

import math

import numpy as np

from minitorch.core.gpu import module_of
from minitorch.core.windows import Window
from minitorch.kernels.strided import sliding


def _summable(array: np.ndarray) -> np.ndarray:
    return array.astype(np.int32) if array.dtype == np.int16 else array


def _by_group(images: np.ndarray, groups: int) -> np.ndarray:
    """(batch, channels, *spatial) as (batch, groups, channels of a group, pixels)."""
    batch, channels, *spatial = images.shape
    return _summable(images).reshape(batch, groups, channels // groups, math.prod(spatial))


def _filters(weight: np.ndarray, groups: int) -> np.ndarray:
    return _summable(weight).reshape(groups, len(weight) // groups, *weight.shape[1:])


def _with_bias(images: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    return images if bias is None else images + bias.reshape(-1, *[1] * (images.ndim - 2))


def forward(
    input: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, window: Window, groups: int
) -> np.ndarray:
    filters = _filters(weight, groups)
    output = module_of(input).zeros((len(input), len(weight), *window.output), filters.dtype)
    for tap, read in sliding.taps(sliding.padded(input, window), window):
        output += (filters[tap] @ _by_group(read, groups)).reshape(output.shape)
    return _with_bias(output, bias)


def input_gradient(
    grad: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, window: Window, groups: int
) -> np.ndarray:
    filters, grad = _filters(weight, groups), _by_group(grad, groups)
    canvas = sliding.padded_canvas((len(grad), weight.shape[1] * groups), window, 0, grad)
    for tap, read in sliding.taps(canvas, window):
        read += (filters[tap].mT @ grad).reshape(read.shape)
    return _with_bias(sliding.interior(canvas, window), bias)


def weight_gradient(grad: np.ndarray, input: np.ndarray, window: Window, groups: int) -> np.ndarray:
    channels = (grad.shape[1], input.shape[1] // groups)
    grad = _by_group(grad, groups)
    result = module_of(grad).empty((*channels, *window.kernel), grad.dtype)
    for tap, read in sliding.taps(sliding.padded(input, window), window):
        products = grad @ _by_group(read, groups).mT
        result[tap] = products.sum(0, grad.dtype).reshape(channels)
    return result
