"""What the models share. Scripts that build on torchvision's import from here too."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

from minitorch import nn
from minitorch.core.tensor import Tensor

Draw = Callable[[Tensor], Any]


def _make_divisible(v: float, divisor: int, min_value: int | None = None) -> int:
    """The multiple of `divisor` nearest to `v`, or the next if that is over a tenth too small."""
    nearest = max(min_value or divisor, int(v + divisor / 2) // divisor * divisor)
    return nearest + divisor if nearest < 0.9 * v else nearest


def by_fan_out(weight: Tensor) -> None:
    nn.init.kaiming_normal_(weight, mode="fan_out")


def small_normal(weight: Tensor) -> None:
    nn.init.normal_(weight, 0, 0.01)


def initialize(model: nn.Module, convolutions: Draw | None, linears: Draw | None = None) -> None:
    """Draw the weights of these two kinds of layer anew, and zero their biases."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            if draw := convolutions if isinstance(layer, nn.Conv2d) else linears:
                draw(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class IntermediateLayerGetter(nn.ModuleDict):
    """Runs a model's children in order, and returns the outputs of some, under new names.

    `return_layers` maps a child's name to its key in the result. The model's own `forward` is
    not run, so this suits a model that does nothing between its children.
    """

    def __init__(self, model: nn.Module, return_layers: Mapping[str, str]) -> None:
        children = list(model.named_children())
        names = [name for name, _ in children]
        if not return_layers or not set(return_layers) <= set(names):
            raise ValueError(f"return_layers {list(return_layers)} must be among {names}")
        super().__init__(OrderedDict(children[: max(map(names.index, return_layers)) + 1]))
        self.return_layers = return_layers

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        outputs = OrderedDict()
        for name, child in self.items():
            x = child(x)
            if name in self.return_layers:
                outputs[self.return_layers[name]] = x
        return outputs
