"""Padding layers. `padding` is one width, or a pair for each dimension, the last one first."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.layer import Layer, describe
from minitorch.nn.modules.utils import per_dimension

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Layer):
    padding: Any
    _mode = "constant"

    def _settle(self) -> None:
        self.padding = per_dimension(self.padding, 2 * self._rank)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, vars(self).get("value"))

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    padding: Any
    value: float

    def extra_repr(self) -> str:
        return describe(self, "padding", "value")


class ConstantPad1d(_ConstantPadNd):
    """Pads sequences with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads images with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads volumes with `value`."""

    _rank = 3


class ZeroPad1d(_PadNd):
    """Pads sequences with zeros."""

    _rank = 1


class ZeroPad2d(_PadNd):
    """Pads images with zeros."""

    _rank = 2


class ZeroPad3d(_PadNd):
    """Pads volumes with zeros."""

    _rank = 3


class ReflectionPad1d(_PadNd):
    """Pads sequences with their mirror image."""

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pads images with their mirror image."""

    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pads volumes with their mirror image."""

    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pads sequences by repeating their edge."""

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pads images by repeating their edge."""

    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pads volumes by repeating their edge."""

    _rank, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pads sequences by wrapping around."""

    _rank, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pads images by wrapping around."""

    _rank, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pads volumes by wrapping around."""

    _rank, _mode = 3, "circular"
