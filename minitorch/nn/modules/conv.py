"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.layer import describe
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import per_dimension
from minitorch.nn.parameter import Parameter

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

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
        self._check_options()
        self._reversed_padding_repeated_twice = self._margins()
        rows, columns = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        shape = (rows, columns // groups, *kernel_size)
        self.weight = Parameter(ops.empty(shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def _check_options(self) -> None:
        name = self._get_name()
        if self.groups <= 0 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{name}: groups={self.groups} must be positive, and divide both "
                f"in_channels={self.in_channels} and out_channels={self.out_channels}"
            )
        modes = _PADDING_MODES[:1] if self.transposed else _PADDING_MODES
        if self.padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode {self.padding_mode!r} is none of {modes}")
        if isinstance(self.padding, str):
            fits = self.padding == "valid" or (self.padding == "same" and max(self.stride) == 1)
            if not fits:
                raise ValueError(
                    f"{name}: padding must be numbers, 'valid', or 'same' with stride 1, "
                    f"but got {describe(self, 'padding', 'stride')}"
                )

    def _reaches(self) -> list[int]:
        """The distance from the kernel's first tap to its last, in each dimension."""
        return [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=False)]

    def _margins(self) -> tuple[int, ...]:
        """The padding as `F.pad` takes it."""
        if self.padding == "same":
            totals = self._reaches()
        elif self.padding == "valid":
            totals = [0] * len(self.kernel_size)
        else:
            totals = [2 * width for width in self.padding]
        return tuple(side for total in totals[::-1] for side in (total // 2, total - total // 2))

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


class _Conv(_ConvNd):
    _rank: int
    _function: Callable[..., Tensor]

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
        rank = self._rank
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

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """Convolution of sequences."""

    _rank, _function = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Convolution of images."""

    _rank, _function = 2, staticmethod(F.conv2d)


class Conv3d(_Conv):
    """Convolution of volumes."""

    _rank, _function = 3, staticmethod(F.conv3d)


class _ConvTransposeNd(_ConvNd):
    _rank: int
    _function: Callable[..., Tensor]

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
        rank = self._rank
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

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        """The output padding that gives `output_size`: the spatial sizes, or the whole shape."""
        rank, name = self._rank, self._get_name()
        if len(output_size) not in (rank, input.ndim):
            raise ValueError(
                f"{name}: output_size {list(output_size)} must have {rank} or {input.ndim} entries"
            )
        steps = zip(input.shape[-rank:], self.stride, self.padding, self._reaches(), strict=True)
        least = [(size - 1) * stride - 2 * pad + reach + 1 for size, stride, pad, reach in steps]
        extra = tuple(a - b for a, b in zip(output_size[-rank:], least, strict=True))
        if not all(0 <= more < stride for more, stride in zip(extra, self.stride, strict=True)):
            raise ValueError(
                f"{name}: output_size {list(output_size)} must be at least {least} for input "
                f"{list(input.shape)}, and exceed that by less than the stride {self.stride}"
            )
        return extra

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Several input sizes convolve to one output size; `output_size` says which to return."""
        extra = self.output_padding
        if output_size is not None:
            extra = self._padding_to_reach(input, output_size)
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return self._function(input, self.weight, self.bias, *options)


class ConvTranspose1d(_ConvTransposeNd):
    """Transposed convolution of sequences."""

    _rank, _function = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    """Transposed convolution of images."""

    _rank, _function = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    """Transposed convolution of volumes."""

    _rank, _function = 3, staticmethod(F.conv_transpose3d)
