"""Dropout's mask for blocked data. It is drawn in plain order, to be PyTorch's."""

from typing import Any

from minitorch.core import buffers
from minitorch.core.buffers import Blocked
from minitorch.core.requests import WRITE_ONE
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels.protocol import Op


def dropout_mask(like: Tensor, keep: float, *, op: Op) -> Any:
    if not (lanes := like._blocked()):
        return NotImplemented
    plain = op.compute(from_array(buffers.empty(like._shape, order=like._order())), keep, WRITE_ONE)
    mask = Blocked(lanes.shape, order=lanes.order)
    buffers.pack(plain._plain_array(), mask)
    return from_blocked(mask)
