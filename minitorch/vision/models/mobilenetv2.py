"""MobileNetV2 (Sandler et al., 2018)."""

import functools
from collections.abc import Sequence

from minitorch import nn
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import _make_divisible, by_fan_out, initialize, small_normal
from minitorch.vision.models.catalog import variant
from minitorch.vision.ops.misc import Conv2dNormActivation, Layer

__all__ = ["MobileNetV2", "MobileNet_V2_Weights", "mobilenet_v2"]

_STAGES = [  # expansion, channels, blocks, stride
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]

_unit = functools.partial(Conv2dNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Module):
    """Widens, filters each channel alone, and narrows. It has a shortcut if the shape stays."""

    def __init__(
        self, inp: int, oup: int, stride: int, expand_ratio: float, norm_layer: Layer | None = None
    ) -> None:
        super().__init__()
        norm, width = norm_layer or nn.BatchNorm2d, round(inp * expand_ratio)
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [_unit(inp, width, 1, norm_layer=norm)]),
            _unit(width, width, 3, stride, groups=width, norm_layer=norm),
            nn.Conv2d(width, oup, 1, bias=False),
            norm(oup),
        )
        self.stride, self.out_channels = stride, oup
        self.use_res_connect = stride == 1 and inp == oup

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Module):
    """Stages of `(expansion, channels, blocks, stride)`, with all widths times `width_mult`."""

    def __init__(
        self,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        inverted_residual_setting: Sequence[Sequence[int]] | None = None,
        round_nearest: int = 8,
        block: Layer | None = None,
        norm_layer: Layer | None = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        block, norm = block or InvertedResidual, norm_layer or nn.BatchNorm2d
        channels = _make_divisible(32 * width_mult, round_nearest)
        self.last_channel = _make_divisible(1280 * max(1.0, width_mult), round_nearest)
        self.features = nn.Sequential(_unit(3, channels, stride=2, norm_layer=norm))
        for expansion, width, blocks, first_stride in inverted_residual_setting or _STAGES:
            width = _make_divisible(width * width_mult, round_nearest)
            for stride in [first_stride] + [1] * (blocks - 1):
                layer = block(channels, width, stride, expand_ratio=expansion, norm_layer=norm)
                self.features.append(layer)
                channels = width
        self.features.append(_unit(channels, self.last_channel, 1, norm_layer=norm))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes)
        )
        initialize(self, by_fan_out, small_normal)

    def forward(self, x: Tensor) -> Tensor:
        pooled = nn.functional.adaptive_avg_pool2d(self.features(x), (1, 1))
        return self.classifier(pooled.flatten(1))


mobilenet_v2, MobileNet_V2_Weights = variant("MobileNet_V2", MobileNetV2)
