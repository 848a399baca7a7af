"""Layers that cut images into patches, and put them together again."""

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.functional.common import Ints
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe

__all__ = ["Fold", "Unfold"]


class Unfold(Module):
    """(N, C, H, W) to (N, C * taps, patches)

    Each column holds one window of `kernel_size`, whose area is taps.
    """

    def __init__(
        self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding = kernel_size, dilation, padding
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return describe(self, "kernel_size", "dilation", "padding", "stride")


class Fold(Module):
    """Adds patches into an image of `output_size`.

    Input (N, C * taps, patches) gives (N, C, *output_size), where taps is the kernel's area.
    """

    def __init__(
        self,
        output_size: Ints,
        kernel_size: Ints,
        dilation: Ints = 1,
        padding: Ints = 0,
        stride: Ints = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )

    def extra_repr(self) -> str:
        return describe(self, "output_size", "kernel_size", "dilation", "padding", "stride")
