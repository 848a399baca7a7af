"""ConvNeXt (Liu et al., 2022)."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import initialize
from minitorch.vision.models.catalog import variant
from minitorch.vision.ops import StochasticDepth
from minitorch.vision.ops.misc import Conv2dNormActivation, Layer, Permute

__all__ = [
    "ConvNeXt", "ConvNeXt_Base_Weights", "ConvNeXt_Large_Weights", "ConvNeXt_Small_Weights",
    "ConvNeXt_Tiny_Weights", "convnext_base", "convnext_large", "convnext_small", "convnext_tiny",
]  # fmt: skip


class LayerNorm2d(nn.LayerNorm):
    """Layer norm over the channels of each pixel of (N, C, H, W)."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class CNBlock(nn.Module):
    """A 7x7 filter for each channel, a norm and a two-layer perceptron, beside a shortcut."""

    def __init__(
        self,
        dim: int,
        layer_scale: float,
        stochastic_depth_prob: float,
        norm_layer: Layer | None = None,
    ) -> None:
        super().__init__()
        self.block = nn.Sequential(
            nn.Conv2d(dim, dim, 7, padding=3, groups=dim),
            Permute([0, 2, 3, 1]),
            norm_layer(dim) if norm_layer else nn.LayerNorm(dim, eps=1e-6),
            nn.Linear(dim, 4 * dim),
            nn.GELU(),
            nn.Linear(4 * dim, dim),
            Permute([0, 3, 1, 2]),
        )
        self.layer_scale = nn.Parameter(ops.ones(dim, 1, 1) * layer_scale)
        self.stochastic_depth = StochasticDepth(stochastic_depth_prob, "row")

    def forward(self, input: Tensor) -> Tensor:
        return self.stochastic_depth(self.layer_scale * self.block(input)) + input


class CNBlockConfig(NamedTuple):
    """One stage. Unless `out_channels` is None, it ends by halving the image."""

    input_channels: int
    out_channels: int | None
    num_layers: int


class ConvNeXt(nn.Module):
    """Patches of 4x4 pixels, and a stage for each of the settings."""

    def __init__(
        self,
        block_setting: Sequence[CNBlockConfig],
        stochastic_depth_prob: float = 0.0,
        layer_scale: float = 1e-6,
        num_classes: int = 1000,
        block: Layer | None = None,
        norm_layer: Layer | None = None,
    ) -> None:
        super().__init__()
        block, norm = block or CNBlock, norm_layer or functools.partial(LayerNorm2d, eps=1e-6)
        total = sum(setting.num_layers for setting in block_setting)
        drops = (stochastic_depth_prob * index / max(total - 1, 1) for index in range(total))
        channels = block_setting[0].input_channels
        self.features = nn.Sequential(
            Conv2dNormActivation(
                3, channels, 4, 4, padding=0, norm_layer=norm, activation_layer=None, bias=True
            )
        )
        for channels, next_channels, depth in block_setting:
            blocks = (block(channels, layer_scale, next(drops)) for _ in range(depth))
            self.features.append(nn.Sequential(*blocks))
            if next_channels is not None:
                halving = nn.Conv2d(channels, next_channels, 2, stride=2)
                self.features.append(nn.Sequential(norm(channels), halving))
                channels = next_channels
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            norm(channels), nn.Flatten(1), nn.Linear(channels, num_classes)
        )
        draw = functools.partial(nn.init.trunc_normal_, std=0.02)
        initialize(self, draw, draw)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)))


def _variant(size: str, width: int, third_depth: int, drop: float) -> Any:
    widths = [width, 2 * width, 4 * width, 8 * width]
    settings = list(map(CNBlockConfig, widths, [*widths[1:], None], (3, 3, third_depth, 3)))
    return variant(f"ConvNeXt_{size}", ConvNeXt, settings, stochastic_depth_prob=drop)


convnext_tiny, ConvNeXt_Tiny_Weights = _variant("Tiny", 96, 9, 0.1)
convnext_small, ConvNeXt_Small_Weights = _variant("Small", 96, 27, 0.4)
convnext_base, ConvNeXt_Base_Weights = _variant("Base", 128, 27, 0.5)
convnext_large, ConvNeXt_Large_Weights = _variant("Large", 192, 27, 0.5)
