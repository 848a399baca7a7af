"""Pooling layers."""

from collections.abc import Callable
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe, per_dimension

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _Windows(Module):
    """Without a stride, the windows lie side by side."""

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__()
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride

    def extra_repr(self) -> str:
        return describe(self, "kernel_size", "stride", "padding")


def _spread(rank: int, *sizes: Ints | None) -> list[Any]:
    """Each size with an entry for each dimension."""
    return [size if size is None else per_dimension(size, rank) for size in sizes]


class _MaxPoolNd(_Windows):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def extra_repr(self) -> str:
        return describe(self, "kernel_size", "stride", "padding", "dilation", "ceil_mode")


def _max_pool(function: Callable[..., Any], layer: _MaxPoolNd, input: Tensor) -> Any:
    window = (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
    return function(input, *window, ceil_mode=layer.ceil_mode, return_indices=layer.return_indices)


class MaxPool1d(_MaxPoolNd):
    """The largest value in each window of sequences.

    Input (N, C, L) may lack N. Each spatial size becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Any:
        return _max_pool(F.max_pool1d, self, input)


class MaxPool2d(_MaxPoolNd):
    """The largest value in each window of images.

    Input (N, C, H, W) may lack N. Each spatial size becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Any:
        return _max_pool(F.max_pool2d, self, input)


class MaxPool3d(_MaxPoolNd):
    """The largest value in each window of volumes.

    Input (N, C, D, H, W) may lack N. Each spatial size becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Any:
        return _max_pool(F.max_pool3d, self, input)


class _FractionalMaxPoolNd(Module):
    __rank__: int

    def __init__(
        self,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        sizes = _spread(self.__rank__, kernel_size, output_size, output_ratio)
        self.kernel_size, self.output_size, self.output_ratio = sizes
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)
        are_shares = all(0 < ratio < 1 for ratio in self.output_ratio or ())
        if (output_size is None) == (output_ratio is None) or not are_shares:
            raise ValueError(
                f"{self._get_name()}: give either output_size, or an output_ratio between 0 and 1, "
                f"but got {output_size=} and {output_ratio=}"
            )

    def forward(self, input: Tensor) -> Any:
        pool = (F.fractional_max_pool2d, F.fractional_max_pool3d)[self.__rank__ - 2]
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        return pool(input, *sizes, self.return_indices, _random_samples=self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Max pooling of (N, C, H, W) to `output_size`, or by `output_ratio`, at random steps."""

    __rank__ = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Max pooling of (N, C, D, H, W) to `output_size`, or by `output_ratio`, at random steps."""

    __rank__ = 3


class _MaxUnpoolNd(_Windows):
    __rank__: int

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__(*_spread(self.__rank__, kernel_size, stride, padding))

    def forward(self, input: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        unpool = (F.max_unpool1d, F.max_unpool2d, F.max_unpool3d)[self.__rank__ - 1]
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts pooled values back where they were in sequences, among zeros.

    Values and indices are (N, C, L). Unless `output_size` is given, each spatial size becomes
    (size - 1) * stride - 2 * padding + kernel_size.
    """

    __rank__ = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts pooled values back where they were in images, among zeros.

    Values and indices are (N, C, H, W). Unless `output_size` is given, each spatial size becomes
    (size - 1) * stride - 2 * padding + kernel_size.
    """

    __rank__ = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts pooled values back where they were in volumes, among zeros.

    Values and indices are (N, C, D, H, W). Unless `output_size` is given, each spatial size becomes
    (size - 1) * stride - 2 * padding + kernel_size.
    """

    __rank__ = 3


class _AvgPoolNd(_Windows):
    ceil_mode: bool
    count_include_pad: bool


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of sequences.

    Input (N, C, L) may lack N. Each spatial size becomes
        (size + 2 * padding - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(*_spread(1, kernel_size, stride, padding))
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding)
        return F.avg_pool1d(input, *window, self.ceil_mode, self.count_include_pad)


class _AvgPoolWithDivisor(_AvgPoolNd):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override


def _avg_pool(function: Callable[..., Tensor], layer: _AvgPoolWithDivisor, input: Tensor) -> Tensor:
    window = (layer.kernel_size, layer.stride, layer.padding, layer.ceil_mode)
    return function(input, *window, layer.count_include_pad, layer.divisor_override)


class AvgPool2d(_AvgPoolWithDivisor):
    """The mean of each window of images.

    Input (N, C, H, W) may lack N. Each spatial size becomes
        (size + 2 * padding - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Tensor:
        return _avg_pool(F.avg_pool2d, self, input)


class AvgPool3d(_AvgPoolWithDivisor):
    """The mean of each window of volumes.

    Input (N, C, D, H, W) may lack N. Each spatial size becomes
        (size + 2 * padding - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Tensor:
        return _avg_pool(F.avg_pool3d, self, input)


class _LPPoolNd(Module):
    def __init__(
        self,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride = norm_type, kernel_size, stride
        self.ceil_mode = ceil_mode

    def extra_repr(self) -> str:
        return describe(self, "norm_type", "kernel_size", "stride", "ceil_mode")


class LPPool1d(_LPPoolNd):
    """The p-norm of each window of sequences.

    Input (N, C, L) may lack N. Each spatial size becomes
        (size - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.lp_pool1d(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPoolNd):
    """The p-norm of each window of images.

    Input (N, C, H, W) may lack N. Each spatial size becomes
        (size - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.lp_pool2d(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool3d(_LPPoolNd):
    """The p-norm of each window of volumes.

    Input (N, C, D, H, W) may lack N. Each spatial size becomes
        (size - kernel_size) // stride + 1
    `ceil_mode` rounds that up. The stride is by default the kernel's size.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.lp_pool3d(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _AdaptiveMaxPoolNd(Module):
    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def extra_repr(self) -> str:
        return describe(self, "output_size")


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Max pooling of sequences to a given size.

    Input (N, C, L), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Max pooling of images to a given size.

    Input (N, C, H, W), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Max pooling of volumes to a given size.

    Input (N, C, D, H, W), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class _AdaptiveAvgPoolNd(Module):
    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return describe(self, "output_size")


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Average pooling of sequences to a given size.

    Input (N, C, L), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Average pooling of images to a given size.

    Input (N, C, H, W), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Average pooling of volumes to a given size.

    Input (N, C, D, H, W), which may lack N, gives (N, C, *output_size).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(input, self.output_size)
