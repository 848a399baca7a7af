"""Padding layers. `padding` is one width, or a pair for each dimension, the last one first."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe, per_dimension

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Module):
    __rank__: int

    def __init__(self, padding: Ints) -> None:
        super().__init__()
        self.padding = per_dimension(padding, 2 * self.__rank__)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return describe(self, "padding", "value")


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: Ints) -> None:
        super().__init__(padding, 0.0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"value": 0.0} | state)  # the pickles of version 0.1 lack it

    def extra_repr(self) -> str:
        return str(self.padding)


class _ReflectionPadNd(_PadNd):
    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "reflect")


class _ReplicationPadNd(_PadNd):
    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "replicate")


class _CircularPadNd(_PadNd):
    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "circular")


class ConstantPad1d(_ConstantPadNd):
    """Pads sequences with `value`.

    `padding` is one width for all sides, or (left, right). The spatial sizes of (N, C, L) grow by
    those.
    """

    __rank__ = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads images with `value`.

    `padding` is one width for all sides, or (left, right, top, bottom). The spatial sizes of
    (N, C, H, W) grow by those.
    """

    __rank__ = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads volumes with `value`.

    `padding` is one width for all sides, or (left, right, top, bottom, front, back). The spatial
    sizes of (N, C, D, H, W) grow by those.
    """

    __rank__ = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads sequences with zeros.

    `padding` is one width for all sides, or (left, right). The spatial sizes of (N, C, L) grow by
    those.
    """


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads images with zeros.

    `padding` is one width for all sides, or (left, right, top, bottom). The spatial sizes of
    (N, C, H, W) grow by those.
    """


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads volumes with zeros.

    `padding` is one width for all sides, or (left, right, top, bottom, front, back). The spatial
    sizes of (N, C, D, H, W) grow by those.
    """


class ReflectionPad1d(_ReflectionPadNd):
    """Pads sequences with their mirror image.

    `padding` is one width for all sides, or (left, right). The spatial sizes of (N, C, L) grow by
    those.
    """

    __rank__ = 1


class ReflectionPad2d(_ReflectionPadNd):
    """Pads images with their mirror image.

    `padding` is one width for all sides, or (left, right, top, bottom). The spatial sizes of
    (N, C, H, W) grow by those.
    """

    __rank__ = 2


class ReflectionPad3d(_ReflectionPadNd):
    """Pads volumes with their mirror image.

    `padding` is one width for all sides, or (left, right, top, bottom, front, back). The spatial
    sizes of (N, C, D, H, W) grow by those.
    """

    __rank__ = 3


class ReplicationPad1d(_ReplicationPadNd):
    """Pads sequences by repeating their edge.

    `padding` is one width for all sides, or (left, right). The spatial sizes of (N, C, L) grow by
    those.
    """

    __rank__ = 1


class ReplicationPad2d(_ReplicationPadNd):
    """Pads images by repeating their edge.

    `padding` is one width for all sides, or (left, right, top, bottom). The spatial sizes of
    (N, C, H, W) grow by those.
    """

    __rank__ = 2


class ReplicationPad3d(_ReplicationPadNd):
    """Pads volumes by repeating their edge.

    `padding` is one width for all sides, or (left, right, top, bottom, front, back). The spatial
    sizes of (N, C, D, H, W) grow by those.
    """

    __rank__ = 3


class CircularPad1d(_CircularPadNd):
    """Pads sequences by wrapping around.

    `padding` is one width for all sides, or (left, right). The spatial sizes of (N, C, L) grow by
    those.
    """

    __rank__ = 1


class CircularPad2d(_CircularPadNd):
    """Pads images by wrapping around.

    `padding` is one width for all sides, or (left, right, top, bottom). The spatial sizes of
    (N, C, H, W) grow by those.
    """

    __rank__ = 2


class CircularPad3d(_CircularPadNd):
    """Pads volumes by wrapping around.

    `padding` is one width for all sides, or (left, right, top, bottom, front, back). The spatial
    sizes of (N, C, D, H, W) grow by those.
    """

    __rank__ = 3
