"""MobileNetV3 (Howard et al., 2019)."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from minitorch import nn
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import _make_divisible, by_fan_out, initialize, small_normal
from minitorch.vision.models.catalog import variant
from minitorch.vision.ops.misc import Conv2dNormActivation, Layer, SqueezeExcitation

__all__ = [
    "MobileNetV3", "MobileNet_V3_Large_Weights", "MobileNet_V3_Small_Weights", "mobilenet_v3_large",
    "mobilenet_v3_small",
]  # fmt: skip

# kernel, expanded channels, output channels, squeeze and excitation, activation, stride
_SMALL = [
    (3, 16, 16, True, "RE", 2), (3, 72, 24, False, "RE", 2), (3, 88, 24, False, "RE", 1),
    (5, 96, 40, True, "HS", 2), (5, 240, 40, True, "HS", 1), (5, 240, 40, True, "HS", 1),
    (5, 120, 48, True, "HS", 1), (5, 144, 48, True, "HS", 1),
    (5, 288, 96, True, "HS", 2), (5, 576, 96, True, "HS", 1), (5, 576, 96, True, "HS", 1),
]  # fmt: skip
_LARGE = [
    (3, 16, 16, False, "RE", 1), (3, 64, 24, False, "RE", 2), (3, 72, 24, False, "RE", 1),
    (5, 72, 40, True, "RE", 2), (5, 120, 40, True, "RE", 1), (5, 120, 40, True, "RE", 1),
    (3, 240, 80, False, "HS", 2), (3, 200, 80, False, "HS", 1), (3, 184, 80, False, "HS", 1),
    (3, 184, 80, False, "HS", 1), (3, 480, 112, True, "HS", 1), (3, 672, 112, True, "HS", 1),
    (5, 672, 160, True, "HS", 2), (5, 960, 160, True, "HS", 1), (5, 960, 160, True, "HS", 1),
]  # fmt: skip
_TAIL = 3  # the blocks of the last stage, which segmentation models thin out and dilate

_hard_excitation = functools.partial(SqueezeExcitation, scale_activation=nn.Hardsigmoid)


@dataclasses.dataclass
class InvertedResidualConfig:
    """The shape of one block. `activation` is "HS" for hard swish, or "RE" for ReLU."""

    input_channels: int
    kernel: int
    expanded_channels: int
    out_channels: int
    use_se: bool
    activation: str
    stride: int
    dilation: int
    width_mult: float

    def __post_init__(self) -> None:
        for name in "input_channels", "expanded_channels", "out_channels":
            setattr(self, name, _make_divisible(getattr(self, name) * self.width_mult, 8))


class InvertedResidual(nn.Module):
    """Widens, filters each channel alone, may excite, and narrows, beside a shortcut if it can."""

    def __init__(
        self, cnf: InvertedResidualConfig, norm_layer: Layer, se_layer: Layer = _hard_excitation
    ) -> None:
        super().__init__()
        activation = nn.Hardswish if cnf.activation == "HS" else nn.ReLU
        unit = functools.partial(
            Conv2dNormActivation, norm_layer=norm_layer, activation_layer=activation
        )
        width, stride = cnf.expanded_channels, cnf.stride if cnf.dilation == 1 else 1
        self.block = nn.Sequential(
            *([] if width == cnf.input_channels else [unit(cnf.input_channels, width, 1)]),
            unit(width, width, cnf.kernel, stride, groups=width, dilation=cnf.dilation),
            *([se_layer(width, _make_divisible(width // 4, 8))] if cnf.use_se else []),
            unit(width, cnf.out_channels, 1, activation_layer=None),
        )
        self.out_channels = cnf.out_channels
        self.use_res_connect = cnf.stride == 1 and cnf.input_channels == cnf.out_channels

    def forward(self, input: Tensor) -> Tensor:
        return input + self.block(input) if self.use_res_connect else self.block(input)


class MobileNetV3(nn.Module):
    """A block for each of the settings, and a classifier with `last_channel` hidden units."""

    def __init__(
        self,
        inverted_residual_setting: Sequence[InvertedResidualConfig],
        last_channel: int,
        num_classes: int = 1000,
        block: Layer | None = None,
        norm_layer: Layer | None = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        settings, block = inverted_residual_setting, block or InvertedResidual
        norm = norm_layer or functools.partial(nn.BatchNorm2d, eps=0.001, momentum=0.01)
        unit = functools.partial(
            Conv2dNormActivation, norm_layer=norm, activation_layer=nn.Hardswish
        )
        channels = settings[-1].out_channels
        self.features = nn.Sequential(
            unit(3, settings[0].input_channels, stride=2),
            *(block(setting, norm) for setting in settings),
            unit(channels, 6 * channels, 1),
        )
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Linear(6 * channels, last_channel),
            nn.Hardswish(inplace=True),
            nn.Dropout(dropout, inplace=True),
            nn.Linear(last_channel, num_classes),
        )
        initialize(self, by_fan_out, small_normal)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _mobilenet(
    blocks: Sequence[tuple[int, int, int, bool, str, int]],
    hidden: int,
    width_mult: float = 1.0,
    reduced_tail: bool = False,
    dilated: bool = False,
    **options: Any,
) -> MobileNetV3:
    settings, channels, tail = [], 16, len(blocks) - _TAIL
    thinning = 2 if reduced_tail else 1
    for index, (kernel, expanded, out, *kind) in enumerate(blocks):
        expanded //= thinning if index > tail else 1
        out //= thinning if index >= tail else 1
        dilation = 2 if dilated and index >= tail else 1
        shape: Any = channels, kernel, expanded, out, *kind, dilation, width_mult
        settings.append(InvertedResidualConfig(*shape))
        channels = out
    return MobileNetV3(settings, _make_divisible(hidden // thinning * width_mult, 8), **options)


mobilenet_v3_small, MobileNet_V3_Small_Weights = variant(
    "MobileNet_V3_Small", _mobilenet, _SMALL, 1024
)
mobilenet_v3_large, MobileNet_V3_Large_Weights = variant(
    "MobileNet_V3_Large", _mobilenet, _LARGE, 1280
)
