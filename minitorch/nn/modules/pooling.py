"""Pooling layers."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.layer import Layer

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "LPPool1d",
    "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _Windows(Layer):
    """Without a stride, the windows lie side by side."""

    def _settle(self) -> None:
        if vars(self)["stride"] is None:
            self.stride = self.kernel_size


class _MaxPoolNd(_Windows):
    kernel_size: Ints
    stride: Ints | None = None
    padding: Ints = 0
    dilation: Ints = 1
    return_indices: bool = False
    ceil_mode: bool = False
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")


class MaxPool1d(_MaxPoolNd, function=F.max_pool1d):
    """The largest value in each window of sequences."""


class MaxPool2d(_MaxPoolNd, function=F.max_pool2d):
    """The largest value in each window of images."""


class MaxPool3d(_MaxPoolNd, function=F.max_pool3d):
    """The largest value in each window of volumes."""


class _MaxUnpoolNd(_Windows):
    kernel_size: Ints
    stride: Ints | None = None
    padding: Ints = 0

    def _settle(self) -> None:
        super()._settle()
        self._spread("kernel_size", "stride", "padding")

    def forward(self, input: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        unpool = (F.max_unpool1d, F.max_unpool2d, F.max_unpool3d)[self._rank - 1]
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts pooled values back where they were in sequences, among zeros."""

    _rank = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts pooled values back where they were in images, among zeros."""

    _rank = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts pooled values back where they were in volumes, among zeros."""

    _rank = 3


class _AvgPoolNd(_Windows):
    kernel_size: Ints
    stride: Ints | None = None
    padding: Ints = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: int | None = None
    _shown = ("kernel_size", "stride", "padding")


class AvgPool1d(_AvgPoolNd, function=F.avg_pool1d):
    """The mean of each window of sequences."""

    _rank = 1

    def _settle(self) -> None:
        super()._settle()
        self._spread("kernel_size", "stride", "padding")


class AvgPool2d(_AvgPoolNd, function=F.avg_pool2d):
    """The mean of each window of images."""


class AvgPool3d(_AvgPoolNd, function=F.avg_pool3d):
    """The mean of each window of volumes."""


class _LPPoolNd(Layer):
    norm_type: float
    kernel_size: Ints
    stride: Ints | None = None
    ceil_mode: bool = False


class LPPool1d(_LPPoolNd, function=F.lp_pool1d):
    """The p-norm of each window of sequences."""


class LPPool2d(_LPPoolNd, function=F.lp_pool2d):
    """The p-norm of each window of images."""


class LPPool3d(_LPPoolNd, function=F.lp_pool3d):
    """The p-norm of each window of volumes."""


class _AdaptiveMaxPoolNd(Layer):
    output_size: Any
    return_indices: bool = False
    _shown = ("output_size",)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd, function=F.adaptive_max_pool1d):
    """Max pooling of sequences to a given size."""


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd, function=F.adaptive_max_pool2d):
    """Max pooling of images to a given size."""


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd, function=F.adaptive_max_pool3d):
    """Max pooling of volumes to a given size."""


class _AdaptiveAvgPoolNd(Layer):
    output_size: Any


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd, function=F.adaptive_avg_pool1d):
    """Average pooling of sequences to a given size."""


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd, function=F.adaptive_avg_pool2d):
    """Average pooling of images to a given size."""


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd, function=F.adaptive_avg_pool3d):
    """Average pooling of volumes to a given size."""
