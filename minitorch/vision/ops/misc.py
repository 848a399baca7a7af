"""Small layers that several models share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import nn, ops
from minitorch.core.tensor import Tensor

Layer = Callable[..., nn.Module]
Ints = int | tuple[int, ...]


def _activation(layer: Layer, inplace: bool | None) -> nn.Module:
    return layer() if inplace is None else layer(inplace=inplace)


class FrozenBatchNorm2d(nn.Module):
    """Batch norm of (N, C, H, W) whose statistics, weight and bias are all fixed buffers."""

    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.register_buffer("weight", ops.ones(num_features))
        self.register_buffer("bias", ops.zeros(num_features))
        self.register_buffer("running_mean", ops.zeros(num_features))
        self.register_buffer("running_var", ops.ones(num_features))

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any
    ) -> None:
        state_dict.pop(f"{prefix}num_batches_tracked", None)  # so that BatchNorm2d's state loads
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def forward(self, x: Tensor) -> Tensor:
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        shift = self.bias - self.running_mean * scale
        return x * scale.reshape(1, -1, 1, 1) + shift.reshape(1, -1, 1, 1)

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, eps={self.eps}"


class ConvNormActivation(nn.Sequential):
    """A convolution, a norm and an activation. Pass None to leave out either of the last two.

    By default the padding keeps the size, and there is a bias only without a norm.
    """

    _convolution: Layer = nn.Conv2d
    _batch_norm: Layer = nn.BatchNorm2d

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints = 3,
        stride: Ints = 1,
        padding: Ints | str | None = None,
        groups: int = 1,
        norm_layer: Any = ...,
        activation_layer: Layer | None = nn.ReLU,
        dilation: Ints = 1,
        inplace: bool | None = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            reach = ((np.array(kernel_size) - 1) // 2 * dilation).tolist()
            padding = reach if isinstance(reach, int) else tuple(reach)
        norm = self._batch_norm if norm_layer is ... else norm_layer
        bias = norm is None if bias is None else bias
        window = kernel_size, stride, padding, dilation
        super().__init__(self._convolution(in_channels, out_channels, *window, groups, bias))
        if norm is not None:
            self.append(norm(out_channels))
        if activation_layer is not None:
            self.append(_activation(activation_layer, inplace))
        self.out_channels = out_channels


class Conv2dNormActivation(ConvNormActivation):
    """`Conv2d`, then by default `BatchNorm2d` and `ReLU`. The default padding keeps the size."""


class Conv3dNormActivation(ConvNormActivation):
    """`Conv3d`, then by default `BatchNorm3d` and `ReLU`. The default padding keeps the size."""

    _convolution, _batch_norm = nn.Conv3d, nn.BatchNorm3d


class SqueezeExcitation(nn.Module):
    """Scales each channel of (N, C, H, W) by a factor that is learnt from all channels' means."""

    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: Layer = nn.ReLU,
        scale_activation: Layer = nn.Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2d(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()

    def forward(self, input: Tensor) -> Tensor:
        squeezed = self.activation(self.fc1(self.avgpool(input)))
        return self.scale_activation(self.fc2(squeezed)) * input


class MLP(nn.Sequential):
    """Linear layers of these widths, each with dropout, and all but the last with an activation."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: Sequence[int],
        norm_layer: Layer | None = None,
        activation_layer: Layer = nn.ReLU,
        inplace: bool | None = None,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        for depth, width in enumerate(hidden_channels, 1):
            self.append(nn.Linear(in_channels, width, bias))
            if depth < len(hidden_channels):
                if norm_layer is not None:
                    self.append(norm_layer(width))
                self.append(_activation(activation_layer, inplace))
            self.append(nn.Dropout(dropout, bool(inplace)))
            in_channels = width


class Permute(nn.Module):
    """`x.permute(dims)`"""

    def __init__(self, dims: Sequence[int]) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.dims)
