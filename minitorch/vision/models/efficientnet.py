"""EfficientNet (Tan and Le, 2019) and EfficientNetV2 (Tan and Le, 2021)."""

import copy
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

from minitorch import nn
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import _make_divisible, by_fan_out, initialize
from minitorch.vision.models.catalog import variant
from minitorch.vision.ops import StochasticDepth
from minitorch.vision.ops.misc import Conv2dNormActivation, Layer, SqueezeExcitation

__all__ = [
    "EfficientNet", "EfficientNet_B0_Weights", "EfficientNet_B1_Weights", "EfficientNet_B2_Weights",
    "EfficientNet_B3_Weights", "EfficientNet_B4_Weights", "EfficientNet_B5_Weights",
    "EfficientNet_B6_Weights", "EfficientNet_B7_Weights", "EfficientNet_V2_L_Weights",
    "EfficientNet_V2_M_Weights", "EfficientNet_V2_S_Weights", "efficientnet_b0", "efficientnet_b1",
    "efficientnet_b2", "efficientnet_b3", "efficientnet_b4", "efficientnet_b5", "efficientnet_b6",
    "efficientnet_b7", "efficientnet_v2_l", "efficientnet_v2_m", "efficientnet_v2_s",
]  # fmt: skip

_B0 = [  # expansion, kernel, stride, input channels, output channels, blocks
    (1, 3, 1, 32, 16, 1),
    (6, 3, 2, 16, 24, 2),
    (6, 5, 2, 24, 40, 2),
    (6, 3, 2, 40, 80, 3),
    (6, 5, 1, 80, 112, 3),
    (6, 5, 2, 112, 192, 4),
    (6, 3, 1, 192, 320, 1),
]
_V2_EXPANSIONS, _V2_STRIDES = (1, 4, 4, 4, 6, 6, 6), (1, 2, 2, 2, 1, 2, 1)
_V2_FUSED_STAGES = 3

_unit = functools.partial(Conv2dNormActivation, activation_layer=nn.SiLU)


@dataclasses.dataclass
class MBConvConfig:
    """The shape of one stage. The two factors scale its channels and its number of blocks."""

    expand_ratio: float
    kernel: int
    stride: int
    input_channels: int
    out_channels: int
    num_layers: int
    width_mult: float = 1.0
    depth_mult: float = 1.0
    block: Layer | None = None

    def __post_init__(self) -> None:
        self.input_channels = _make_divisible(self.input_channels * self.width_mult, 8)
        self.out_channels = _make_divisible(self.out_channels * self.width_mult, 8)
        self.num_layers = math.ceil(self.num_layers * self.depth_mult)

    @property
    def expanded_channels(self) -> int:
        return _make_divisible(self.input_channels * self.expand_ratio, 8)


class _Residual(nn.Module):
    """Layers that have a shortcut if they keep the shape, and are then dropped at random."""

    def __init__(self, layers: Sequence[nn.Module], cnf: MBConvConfig, drop: float) -> None:
        super().__init__()
        self.block = nn.Sequential(*layers)
        self.stochastic_depth = StochasticDepth(drop, "row")
        self.out_channels = cnf.out_channels
        self.use_res_connect = cnf.stride == 1 and cnf.input_channels == cnf.out_channels

    def forward(self, input: Tensor) -> Tensor:
        result = self.block(input)
        return self.stochastic_depth(result) + input if self.use_res_connect else result


class MBConv(_Residual):
    """Widens, filters each channel alone, excites, and narrows."""

    def __init__(
        self,
        cnf: MBConvConfig,
        stochastic_depth_prob: float,
        norm_layer: Layer,
        se_layer: Layer = SqueezeExcitation,
    ) -> None:
        unit = functools.partial(_unit, norm_layer=norm_layer)
        channels, width = cnf.input_channels, cnf.expanded_channels
        swish = functools.partial(nn.SiLU, inplace=True)
        layers = [
            *([] if width == channels else [unit(channels, width, 1)]),
            unit(width, width, cnf.kernel, cnf.stride, groups=width),
            se_layer(width, max(1, channels // 4), activation=swish),
            unit(width, cnf.out_channels, 1, activation_layer=None),
        ]
        super().__init__(layers, cnf, stochastic_depth_prob)


class FusedMBConv(_Residual):
    """One full convolution that widens and filters, and a 1x1 one that narrows if it did widen."""

    def __init__(self, cnf: MBConvConfig, stochastic_depth_prob: float, norm_layer: Layer) -> None:
        unit = functools.partial(_unit, norm_layer=norm_layer)
        widens = cnf.expanded_channels != cnf.input_channels
        width = cnf.expanded_channels if widens else cnf.out_channels
        layers = [unit(cnf.input_channels, width, cnf.kernel, cnf.stride)]
        if widens:
            layers.append(unit(width, cnf.out_channels, 1, activation_layer=None))
        super().__init__(layers, cnf, stochastic_depth_prob)


FusedMBConvConfig = functools.partial(MBConvConfig, block=FusedMBConv)


def _even_by_fan_out(weight: Tensor) -> None:
    reach = 1 / math.sqrt(len(weight))
    nn.init.uniform_(weight, -reach, reach)


class EfficientNet(nn.Module):
    """A stage for each of the settings. The chance to drop a block grows with its depth."""

    def __init__(
        self,
        inverted_residual_setting: Sequence[MBConvConfig],
        dropout: float,
        stochastic_depth_prob: float = 0.2,
        num_classes: int = 1000,
        norm_layer: Layer | None = None,
        last_channel: int | None = None,
    ) -> None:
        super().__init__()
        settings, norm = inverted_residual_setting, norm_layer or nn.BatchNorm2d
        total = sum(setting.num_layers for setting in settings)
        drops = (stochastic_depth_prob * index / total for index in range(total))
        stem = _unit(3, settings[0].input_channels, stride=2, norm_layer=norm)
        self.features = nn.Sequential(stem)
        for first in settings:
            later, block = copy.copy(first), first.block or MBConv
            later.input_channels, later.stride = first.out_channels, 1
            shapes = [first] + [later] * (first.num_layers - 1)
            self.features.append(nn.Sequential(*(block(x, next(drops), norm) for x in shapes)))
        channels = settings[-1].out_channels
        last_channel = last_channel or 4 * channels
        self.features.append(_unit(channels, last_channel, 1, norm_layer=norm))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout, inplace=True), nn.Linear(last_channel, num_classes)
        )
        initialize(self, by_fan_out, _even_by_fan_out)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _v1(number: int, width: float, depth: float, dropout: float) -> Any:
    settings = [MBConvConfig(*stage, width, depth) for stage in _B0]
    slow_norm = functools.partial(nn.BatchNorm2d, eps=0.001, momentum=0.01)
    norm = slow_norm if number >= 5 else None
    title = f"EfficientNet_B{number}"
    return variant(title, EfficientNet, settings, dropout=dropout, norm_layer=norm)


def _v2(size: str, widths: Sequence[int], depths: Sequence[int], dropout: float) -> Any:
    stages = zip(_V2_EXPANSIONS, _V2_STRIDES, [widths[0], *widths], widths, depths, strict=False)
    settings = [MBConvConfig(expansion, 3, *rest) for expansion, *rest in stages]  # type: ignore[arg-type]
    for setting in settings[:_V2_FUSED_STAGES]:
        setting.block = FusedMBConv
    norm = functools.partial(nn.BatchNorm2d, eps=0.001)
    options: Any = {"dropout": dropout, "norm_layer": norm, "last_channel": 1280}
    return variant(f"EfficientNet_V2_{size}", EfficientNet, settings, **options)


efficientnet_b0, EfficientNet_B0_Weights = _v1(0, 1.0, 1.0, 0.2)
efficientnet_b1, EfficientNet_B1_Weights = _v1(1, 1.0, 1.1, 0.2)
efficientnet_b2, EfficientNet_B2_Weights = _v1(2, 1.1, 1.2, 0.3)
efficientnet_b3, EfficientNet_B3_Weights = _v1(3, 1.2, 1.4, 0.3)
efficientnet_b4, EfficientNet_B4_Weights = _v1(4, 1.4, 1.8, 0.4)
efficientnet_b5, EfficientNet_B5_Weights = _v1(5, 1.6, 2.2, 0.4)
efficientnet_b6, EfficientNet_B6_Weights = _v1(6, 1.8, 2.6, 0.5)
efficientnet_b7, EfficientNet_B7_Weights = _v1(7, 2.0, 3.1, 0.5)
efficientnet_v2_s, EfficientNet_V2_S_Weights = _v2(
    "S", (24, 48, 64, 128, 160, 256), (2, 4, 4, 6, 9, 15), 0.2
)
efficientnet_v2_m, EfficientNet_V2_M_Weights = _v2(
    "M", (24, 48, 80, 160, 176, 304, 512), (3, 5, 5, 7, 14, 18, 5), 0.3
)
efficientnet_v2_l, EfficientNet_V2_L_Weights = _v2(
    "L", (32, 64, 96, 192, 224, 384, 640), (4, 7, 7, 10, 19, 25, 7), 0.4
)
