"""Keeps the index tables of padding, resizing and unfolding from taking too much memory."""

from collections.abc import Sequence

from minitorch.core import buffers
from minitorch.core.tensor import Tensor

_LONG_AXIS = 2**22


def require_room(input: Tensor, sizes: Sequence[int]) -> None:
    """Raise now if `input` cannot take these last sizes, before their tables fill the memory."""
    if max(sizes) > _LONG_AXIS:
        buffers.empty((*input._shape[: -len(sizes)], *sizes), input.dtype.numpy)
