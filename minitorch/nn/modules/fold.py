"""Layers that cut images into patches, and put them together again."""

from minitorch.nn import functional as F
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.layer import Layer

__all__ = ["Fold", "Unfold"]


class Unfold(Layer, function=F.unfold):
    """(N, C, H, W) to (N, C * taps, patches)"""

    kernel_size: Ints
    dilation: Ints = 1
    padding: Ints = 0
    stride: Ints = 1


class Fold(Layer, function=F.fold):
    """Adds patches into an image of `output_size`."""

    output_size: Ints
    kernel_size: Ints
    dilation: Ints = 1
    padding: Ints = 0
    stride: Ints = 1
