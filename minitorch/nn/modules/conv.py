"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.functional.common import Ints, as_batch
from minitorch.nn.modules.lazy import _LazyLayer, materialize
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe, per_dimension
from minitorch.nn.parameter import Parameter

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d",
    "LazyConv1d", "LazyConv2d", "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]  # fmt: skip

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The options and parameters of any convolution. Each size has an entry for each dimension."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sequence[int],
        stride: Sequence[int],
        padding: Any,
        dilation: Sequence[int],
        transposed: bool,
        output_padding: Sequence[int],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.padding_mode = padding, padding_mode
        self.transposed, self.output_padding = transposed, output_padding
        shape = _weight_shape(self, in_channels)
        _check_options(self)
        self._reversed_padding_repeated_twice = _margins(self)
        self.weight = Parameter(ops.empty(shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw weight and bias afresh, evenly within 1 / sqrt(fan_in)."""
        init._fan_in_uniform_(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
        sizes = describe(
            self, "kernel_size", "stride", padding=zeros, dilation=ones, output_padding=zeros
        )
        text = f"{self.in_channels}, {self.out_channels}, {sizes}".replace("'", "")
        text += f", groups={self.groups}" if self.groups != 1 else ""
        text += ", bias=False" if self.bias is None else ""
        return text + (
            "" if self.padding_mode == "zeros" else f", padding_mode={self.padding_mode}"
        )


def _weight_shape(layer: _ConvNd, in_channels: int) -> tuple[int, ...]:
    out_channels, groups = layer.out_channels, layer.groups
    if groups <= 0 or in_channels % groups or out_channels % groups:
        raise ValueError(
            f"{layer._get_name()}: {groups=} must be positive, and divide both "
            f"{in_channels=} and {out_channels=}"
        )
    rows, columns = (in_channels, out_channels) if layer.transposed else (out_channels, in_channels)
    return (rows, columns // groups, *layer.kernel_size)


def _check_options(layer: _ConvNd) -> None:
    name = layer._get_name()
    modes = _PADDING_MODES[:1] if layer.transposed else _PADDING_MODES
    if layer.padding_mode not in modes:
        raise ValueError(f"{name}: padding_mode {layer.padding_mode!r} is none of {modes}")
    if isinstance(layer.padding, str):
        fits = layer.padding == "valid" or (layer.padding == "same" and max(layer.stride) == 1)
        if not fits:
            raise ValueError(
                f"{name}: padding must be numbers, 'valid', or 'same' with stride 1, "
                f"but got {describe(layer, 'padding', 'stride')}"
            )


def _reaches(kernel_size: Sequence[int], dilation: Sequence[int]) -> list[int]:
    """The distance from the kernel's first tap to its last, in each dimension."""
    return [d * (k - 1) for d, k in zip(dilation, kernel_size, strict=False)]


def _margins(layer: _ConvNd) -> tuple[int, ...]:
    """The padding as `F.pad` takes it."""
    if layer.padding == "same":
        totals = _reaches(layer.kernel_size, layer.dilation)
    elif layer.padding == "valid":
        totals = [0] * len(layer.kernel_size)
    else:
        totals = [2 * width for width in layer.padding]
    return tuple(side for total in totals[::-1] for side in (total // 2, total - total // 2))


def _convolve(
    function: Callable[..., Tensor], layer: _ConvNd, input: Tensor, weight: Tensor, bias: Any
) -> Tensor:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        input = F.pad(input, layer._reversed_padding_repeated_twice, mode=layer.padding_mode)
        padding = (0,) * len(layer.kernel_size)
    return function(input, weight, bias, layer.stride, padding, layer.dilation, layer.groups)


class _Conv(_ConvNd):
    __rank__: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        rank = self.__rank__
        super().__init__(
            in_channels,
            out_channels,
            per_dimension(kernel_size, rank),
            per_dimension(stride, rank),
            padding if isinstance(padding, str) else per_dimension(padding, rank),
            per_dimension(dilation, rank),
            transposed=False,
            output_padding=(0,) * rank,
            groups=groups,
            bias=bias,
            padding_mode=padding_mode,
            device=device,
            dtype=dtype,
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """Convolution of sequences.

    Input (N, in_channels, L), which may lack N, gives (N, out_channels, L'). Each spatial size
    becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    The weight is (out_channels, in_channels / groups, *kernel_size). `padding` may be "same" or
    "valid".
    """

    __rank__ = 1

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _convolve(F.conv1d, self, input, weight, bias)


class Conv2d(_Conv):
    """Convolution of images.

    Input (N, in_channels, H, W), which may lack N, gives (N, out_channels, H', W'). Each spatial
    size becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    The weight is (out_channels, in_channels / groups, *kernel_size). `padding` may be "same" or
    "valid".
    """

    __rank__ = 2

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _convolve(F.conv2d, self, input, weight, bias)


class Conv3d(_Conv):
    """Convolution of volumes.

    Input (N, in_channels, D, H, W), which may lack N, gives (N, out_channels, D', H', W'). Each
    spatial size becomes
        (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    The weight is (out_channels, in_channels / groups, *kernel_size). `padding` may be "same" or
    "valid".
    """

    __rank__ = 3

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _convolve(F.conv3d, self, input, weight, bias)


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """The output padding that gives `output_size`: the spatial sizes, or the whole shape."""
        if output_size is None:
            return self.output_padding
        rank, name = num_spatial_dims, self._get_name()
        if len(output_size) not in (rank, input.ndim):
            raise ValueError(
                f"{name}: output_size {list(output_size)} must have {rank} or {input.ndim} entries"
            )
        reaches = _reaches(kernel_size, dilation or (1,) * rank)
        axes = zip(input.shape[-rank:], stride, padding, reaches, strict=True)
        least = [(size - 1) * step - 2 * pad + reach + 1 for size, step, pad, reach in axes]
        extra = [a - b for a, b in zip(output_size[-rank:], least, strict=True)]
        if not all(0 <= more < step for more, step in zip(extra, stride, strict=True)):
            raise ValueError(
                f"{name}: output_size {list(output_size)} must be at least {least} for input "
                f"{list(input.shape)}, and exceed that by less than the stride {stride}"
            )
        return extra


class _ConvTranspose(_ConvTransposeNd):
    __rank__: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        rank = self.__rank__
        super().__init__(
            in_channels,
            out_channels,
            per_dimension(kernel_size, rank),
            per_dimension(stride, rank),
            per_dimension(padding, rank),
            per_dimension(dilation, rank),
            transposed=True,
            output_padding=per_dimension(output_padding, rank),
            groups=groups,
            bias=bias,
            padding_mode=padding_mode,
            device=device,
            dtype=dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Several input sizes convolve to one output size; `output_size` says which to return."""
        rank, stride, padding, dilation = self.__rank__, self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, rank, dilation
        )
        function = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[rank - 1]
        return function(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )


class ConvTranspose1d(_ConvTranspose):
    """Transposed convolution of sequences.

    Input (N, in_channels, L), which may lack N, gives (N, out_channels, L'). Each spatial size
    becomes
        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1
    The weight is (in_channels, out_channels / groups, *kernel_size).
    """

    __rank__ = 1


class ConvTranspose2d(_ConvTranspose):
    """Transposed convolution of images.

    Input (N, in_channels, H, W), which may lack N, gives (N, out_channels, H', W'). Each spatial
    size becomes
        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1
    The weight is (in_channels, out_channels / groups, *kernel_size).
    """

    __rank__ = 2


class ConvTranspose3d(_ConvTranspose):
    """Transposed convolution of volumes.

    Input (N, in_channels, D, H, W), which may lack N, gives (N, out_channels, D', H', W'). Each
    spatial size becomes
        (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1
    The weight is (in_channels, out_channels / groups, *kernel_size).
    """

    __rank__ = 3


class _LazyConvXdMixin(_LazyLayer, _ConvNd):
    __rank__: int

    def __init__(self, *options: Any, groups: int, **named: Any) -> None:
        super().__init__(groups, *options, groups=groups, **named)  # any valid count of channels
        self.in_channels = 0

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        channels = as_batch(self._get_name(), input, self.__rank__).size(1)
        materialize(self, weight=_weight_shape(self, channels), bias=(self.out_channels,))
        rows, columns = self.weight.shape[:2]
        self.in_channels = rows if self.transposed else columns * self.groups


class _LazyConv(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = (out_channels, kernel_size, stride, padding, dilation)
        super().__init__(
            *sizes, groups=groups, bias=bias, padding_mode=padding_mode, device=device, dtype=dtype
        )


class _LazyConvTranspose(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = (out_channels, kernel_size, stride, padding, output_padding)
        options = {"bias": bias, "dilation": dilation, "padding_mode": padding_mode}
        super().__init__(*sizes, groups=groups, **options, device=device, dtype=dtype)


class LazyConv1d(_LazyConv, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input, (N, C, L)."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input, (N, C, H, W)."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input, (N, C, D, H, W)."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvTranspose, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input, (N, C, L)."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTranspose, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input, (N, C, H, W)."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTranspose, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input, (N, C, D, H, W)."""

    cls_to_become = ConvTranspose3d
