"""The geometry that convolution, pooling and resampling hand to their kernels."""

from typing import NamedTuple

import numpy as np

from minitorch.core.shapes import Shape

FILL = -1


class Window(NamedTuple):
    """On each spatial axis, tap t of output o reads o * stride + t * dilation - padding.

    `output` is given rather than derived, so the far side may be padded more or less.
    """

    input: Shape
    output: Shape
    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape

    def positions(self, axis: int) -> np.ndarray:
        """What each tap of each output reads, as (output, kernel). It may lie in the padding."""
        starts = np.arange(self.output[axis]) * self.stride[axis] - self.padding[axis]
        return starts[:, None] + np.arange(self.kernel[axis]) * self.dilation[axis]


class AxisTable(NamedTuple):
    """Output o along one axis is the sum over t of weights[o, t] * input[indices[o, t]].

    `indices` are int64, and FILL stands for the fill value. Weights of None are all 1.
    """

    input: int
    indices: np.ndarray
    weights: np.ndarray | None = None


class Averaging(NamedTuple):
    """Average pooling: over a sliding window, or without one over even shares of the input."""

    input: Shape
    output: Shape
    window: Window | None = None
    count_include_pad: bool = True
    divisor: int | None = None
