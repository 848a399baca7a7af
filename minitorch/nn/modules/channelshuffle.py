"""The layer that mixes groups of channels."""

from minitorch.nn import functional as F
from minitorch.nn.modules.layer import Layer

__all__ = ["ChannelShuffle"]


class ChannelShuffle(Layer, function=F.channel_shuffle):
    """Interleaves `groups` groups of channels."""

    groups: int
