"""SqueezeNet (Iandola et al., 2016)."""

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.vision.models._utils import initialize, small_normal
from minitorch.vision.models.catalog import variant

__all__ = [
    "SqueezeNet", "SqueezeNet1_0_Weights", "SqueezeNet1_1_Weights", "squeezenet1_0",
    "squeezenet1_1",
]  # fmt: skip

# The stem's width and kernel, and the squeezed widths of the blocks after each pooling.
_VERSIONS = {
    "1_0": (96, 7, [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1_1": (64, 3, [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


class Fire(nn.Module):
    """A narrow 1x1 convolution, then a 1x1 and a 3x3 one side by side."""

    def __init__(
        self, inplanes: int, squeeze_planes: int, expand1x1_planes: int, expand3x3_planes: int
    ) -> None:
        super().__init__()
        self.inplanes = inplanes
        self.squeeze = nn.Conv2d(inplanes, squeeze_planes, 1)
        self.squeeze_activation = nn.ReLU(inplace=True)
        self.expand1x1 = nn.Conv2d(squeeze_planes, expand1x1_planes, 1)
        self.expand1x1_activation = nn.ReLU(inplace=True)
        self.expand3x3 = nn.Conv2d(squeeze_planes, expand3x3_planes, 3, padding=1)
        self.expand3x3_activation = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.squeeze_activation(self.squeeze(x))
        narrow = self.expand1x1_activation(self.expand1x1(x))
        return ops.cat([narrow, self.expand3x3_activation(self.expand3x3(x))], 1)


class SqueezeNet(nn.Module):
    """Eight `Fire` blocks, and a 1x1 convolution that classifies. `version` is "1_0" or "1_1"."""

    def __init__(self, version: str = "1_0", num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise ValueError(f"SqueezeNet: the versions are {list(_VERSIONS)}, got {version!r}")
        channels, kernel, stages = _VERSIONS[version]
        self.num_classes = num_classes
        self.features = nn.Sequential(nn.Conv2d(3, channels, kernel, 2), nn.ReLU(inplace=True))
        for widths in stages:
            self.features.append(nn.MaxPool2d(3, 2, ceil_mode=True))
            for width in widths:
                self.features.append(Fire(channels, width, 4 * width, 4 * width))
                channels = 8 * width
        self.classifier = nn.Sequential(
            nn.Dropout(dropout),
            nn.Conv2d(channels, num_classes, 1),
            nn.ReLU(inplace=True),
            nn.AdaptiveAvgPool2d((1, 1)),
        )
        initialize(self.features, nn.init.kaiming_uniform_)
        initialize(self.classifier, small_normal)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.features(x)).flatten(1)


squeezenet1_0, SqueezeNet1_0_Weights = variant("SqueezeNet1_0", SqueezeNet, "1_0")
squeezenet1_1, SqueezeNet1_1_Weights = variant("SqueezeNet1_1", SqueezeNet, "1_1")
