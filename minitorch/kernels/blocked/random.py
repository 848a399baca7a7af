"""Dropout's mask for blocked data. It is drawn in plain order, to be PyTorch's."""

from typing import Any

from minitorch.core import buffers
from minitorch.core.buffers import Blocked
from minitorch.core.tensor import Tensor, from_blocked
from minitorch.kernels.strided import random


def dropout_mask(like: Tensor, keep: float) -> Any:
    if not (lanes := like._blocked()):
        return NotImplemented
    mask = Blocked(lanes.shape, order=lanes.order)
    buffers.pack(random.dropout_mask(like, keep)._look(), mask)
    return from_blocked(mask)
