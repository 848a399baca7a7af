"""Layers that drop a random share `p` of their input, in training only."""

from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn.modules.module import Module
from minitorch.nn.modules.utils import describe

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"dropout probability must be between 0 and 1, but got {p}")
        super().__init__()
        self.p, self.inplace = p, inplace

    def extra_repr(self) -> str:
        return describe(self, "p", "inplace")


class Dropout(_DropoutNd):
    """Zeroes single elements, and scales the others by 1 / (1 - p).

    In training each element is dropped with probability `p`, for any shape. In evaluation it
    returns its input.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """Drops whole channels of sequences.

    In training each channel of (N, C, L) is zeroed with probability `p`, and the others are scaled
    by 1 / (1 - p).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """Drops whole channels of images.

    In training each channel of (N, C, H, W) is zeroed with probability `p`, and the others are
    scaled by 1 / (1 - p).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_DropoutNd):
    """Drops whole channels of volumes.

    In training each channel of (N, C, D, H, W) is zeroed with probability `p`, and the others are
    scaled by 1 / (1 - p).
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_DropoutNd):
    """The dropout for SELU networks, which keeps the mean and the variance.

    In training each element is dropped with probability `p`, for any shape. In evaluation it
    returns its input.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_DropoutNd):
    """Alpha dropout of whole channels.

    Input (N, C, ...) keeps its shape. It acts in training only.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)
