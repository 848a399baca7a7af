"""DenseNet (Huang et al., 2016): each layer sees the outputs of all before it in its block."""

import re
from collections.abc import Sequence
from typing import Any

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.utils.checkpoint import checkpoint
from minitorch.vision.models._utils import initialize
from minitorch.vision.models.catalog import variant

__all__ = [
    "DenseNet", "DenseNet121_Weights", "DenseNet161_Weights", "DenseNet169_Weights",
    "DenseNet201_Weights", "densenet121", "densenet161", "densenet169", "densenet201",
]  # fmt: skip


class _DenseLayer(nn.Module):
    def __init__(
        self,
        num_input_features: int,
        growth_rate: int,
        bn_size: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        width = bn_size * growth_rate
        self.norm1, self.relu1 = nn.BatchNorm2d(num_input_features), nn.ReLU(inplace=True)
        self.conv1 = nn.Conv2d(num_input_features, width, 1, bias=False)
        self.norm2, self.relu2 = nn.BatchNorm2d(width), nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(width, growth_rate, 3, padding=1, bias=False)
        self.drop_rate, self.memory_efficient = drop_rate, memory_efficient

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any
    ) -> None:
        """The published checkpoints say `norm.1` for `norm1`."""
        dotted = re.compile(rf"^({re.escape(prefix)}(?:norm|conv))\.(?=[12]\.)")
        for key in list(filter(dotted.match, state_dict)):
            state_dict[dotted.sub(r"\1", key)] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def _bottleneck(self, *earlier: Tensor) -> Tensor:
        return self.conv1(self.relu1(self.norm1(ops.cat(earlier, 1))))

    def forward(self, input: Tensor | Sequence[Tensor]) -> Tensor:
        earlier = [input] if isinstance(input, Tensor) else input
        if self.memory_efficient and any(x.requires_grad for x in earlier):
            narrow = checkpoint(self._bottleneck, *earlier, use_reentrant=False)
        else:
            narrow = self._bottleneck(*earlier)
        new = self.conv2(self.relu2(self.norm2(narrow)))
        return nn.functional.dropout(new, self.drop_rate, self.training) if self.drop_rate else new


class _DenseBlock(nn.ModuleDict):
    def __init__(
        self,
        num_layers: int,
        num_input_features: int,
        bn_size: int,
        growth_rate: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        for index in range(num_layers):
            channels = num_input_features + index * growth_rate
            layer = _DenseLayer(channels, growth_rate, bn_size, drop_rate, memory_efficient)
            self[f"denselayer{index + 1}"] = layer

    def forward(self, init_features: Tensor) -> Tensor:
        features = [init_features]
        for layer in self.values():
            features.append(layer(features))
        return ops.cat(features, 1)


class _Transition(nn.Sequential):
    def __init__(self, num_input_features: int, num_output_features: int) -> None:
        super().__init__()
        self.norm, self.relu = nn.BatchNorm2d(num_input_features), nn.ReLU(inplace=True)
        self.conv = nn.Conv2d(num_input_features, num_output_features, 1, bias=False)
        self.pool = nn.AvgPool2d(2, 2)


class DenseNet(nn.Module):
    """Blocks of `block_config[i]` layers, each of which adds `growth_rate` channels.

    With `memory_efficient`, the backward pass computes each layer's joined input again.
    """

    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        self.features, channels = nn.Sequential(), num_init_features
        add = self.features.add_module
        add("conv0", nn.Conv2d(3, channels, 7, stride=2, padding=3, bias=False))
        add("norm0", nn.BatchNorm2d(channels))
        add("relu0", nn.ReLU(inplace=True))
        add("pool0", nn.MaxPool2d(3, stride=2, padding=1))
        for number, depth in enumerate(block_config, 1):
            block = _DenseBlock(depth, channels, bn_size, growth_rate, drop_rate, memory_efficient)
            add(f"denseblock{number}", block)
            channels += depth * growth_rate
            if number < len(block_config):
                add(f"transition{number}", _Transition(channels, channels // 2))
                channels //= 2
        add("norm5", nn.BatchNorm2d(channels))
        self.classifier = nn.Linear(channels, num_classes)
        initialize(self, nn.init.kaiming_normal_)

    def forward(self, x: Tensor) -> Tensor:
        features = nn.functional.relu(self.features(x), inplace=True)
        return self.classifier(nn.functional.adaptive_avg_pool2d(features, (1, 1)).flatten(1))


densenet121, DenseNet121_Weights = variant("DenseNet121", DenseNet, 32, (6, 12, 24, 16), 64)
densenet161, DenseNet161_Weights = variant("DenseNet161", DenseNet, 48, (6, 12, 36, 24), 96)
densenet169, DenseNet169_Weights = variant("DenseNet169", DenseNet, 32, (6, 12, 32, 32), 64)
densenet201, DenseNet201_Weights = variant("DenseNet201", DenseNet, 32, (6, 12, 48, 32), 64)
