"""Layers that drop a random share `p` of their input, in training only."""

from minitorch.nn import functional as F
from minitorch.nn.modules.layer import Layer, describe

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Layer):
    p: float = 0.5
    inplace: bool = False

    def _settle(self) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"dropout probability must be between 0 and 1, but got {self.p}")

    def extra_repr(self) -> str:
        return describe(self, "p", "inplace")


class Dropout(_DropoutNd, function=F.dropout):
    """Zeroes single elements, and scales the others by 1 / (1 - p)."""


class Dropout1d(_DropoutNd, function=F.dropout1d):
    """Drops whole channels of sequences."""


class Dropout2d(_DropoutNd, function=F.dropout2d):
    """Drops whole channels of images."""


class Dropout3d(_DropoutNd, function=F.dropout3d):
    """Drops whole channels of volumes."""


class AlphaDropout(_DropoutNd, function=F.alpha_dropout):
    """The dropout for SELU networks, which keeps the mean and the variance."""


class FeatureAlphaDropout(_DropoutNd, function=F.feature_alpha_dropout):
    """Alpha dropout of whole channels."""
