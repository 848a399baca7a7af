"""`utils.tensorboard`: it always imports, and writes through tensorboardX."""

from minitorch.compat.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
