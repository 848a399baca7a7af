"""VGG (Simonyan and Zisserman, 2014): stacks of 3x3 convolutions."""

from collections.abc import Sequence
from typing import Any

from minitorch import nn
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import by_fan_out, initialize, small_normal
from minitorch.vision.models.catalog import variant

__all__ = [
    "VGG", "VGG11_BN_Weights", "VGG11_Weights", "VGG13_BN_Weights", "VGG13_Weights",
    "VGG16_BN_Weights", "VGG16_Weights", "VGG19_BN_Weights", "VGG19_Weights", "vgg11", "vgg11_bn",
    "vgg13", "vgg13_bn", "vgg16", "vgg16_bn", "vgg19", "vgg19_bn",
]  # fmt: skip

_WIDTHS = (64, 128, 256, 512, 512)
_DEPTHS = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}
cfgs: dict[str, list[Any]] = {
    name: [x for width, depth in zip(_WIDTHS, depths, strict=True) for x in (*[width] * depth, "M")]
    for name, depths in _DEPTHS.items()
}


class VGG(nn.Module):
    """`features`, which end in 512 channels, and three linear layers."""

    def __init__(
        self,
        features: nn.Module,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential(
            nn.Linear(512 * 7 * 7, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout),
            nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout),
            nn.Linear(4096, num_classes),
        )  # fmt: skip
        if init_weights:
            initialize(self, by_fan_out, small_normal)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def make_layers(cfg: Sequence[Any], batch_norm: bool = False) -> nn.Sequential:
    """A convolution and a ReLU for each width in `cfg`, and a pooling for each "M"."""
    layers, channels = nn.Sequential(), 3
    for width in cfg:
        if width == "M":
            layers.append(nn.MaxPool2d(2, 2))
            continue
        layers.append(nn.Conv2d(channels, width, 3, padding=1))
        if batch_norm:
            layers.append(nn.BatchNorm2d(width))
        layers.append(nn.ReLU(inplace=True))
        channels = width
    return layers


def _vgg(cfg: str, batch_norm: bool, **options: Any) -> VGG:
    return VGG(make_layers(cfgs[cfg], batch_norm), **options)


def _variant(title: str, cfg: str) -> Any:
    batch_norm = title.endswith("_BN")
    return variant(title, _vgg, cfg, batch_norm, for_weights=lambda _: {"init_weights": False})


vgg11, VGG11_Weights = _variant("VGG11", "A")
vgg13, VGG13_Weights = _variant("VGG13", "B")
vgg16, VGG16_Weights = _variant("VGG16", "D")
vgg19, VGG19_Weights = _variant("VGG19", "E")
vgg11_bn, VGG11_BN_Weights = _variant("VGG11_BN", "A")
vgg13_bn, VGG13_BN_Weights = _variant("VGG13_BN", "B")
vgg16_bn, VGG16_BN_Weights = _variant("VGG16_BN", "D")
vgg19_bn, VGG19_BN_Weights = _variant("VGG19_BN", "E")
