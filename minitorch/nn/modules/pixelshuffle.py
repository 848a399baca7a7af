"""Layers that trade channels for pixels."""

from minitorch.nn import functional as F
from minitorch.nn.modules.layer import Layer

__all__ = ["PixelShuffle", "PixelUnshuffle"]


class PixelShuffle(Layer, function=F.pixel_shuffle):
    """(C * r * r, H, W) to (C, H * r, W * r)"""

    upscale_factor: int


class PixelUnshuffle(Layer, function=F.pixel_unshuffle):
    """(C, H * r, W * r) to (C * r * r, H, W)"""

    downscale_factor: int
