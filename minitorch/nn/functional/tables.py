"""Keeps the index tables of padding, resizing and unfolding from taking too much memory."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from minitorch.core import buffers, gate
from minitorch.core.tensor import Tensor
from minitorch.core.windows import AxisTable

Maker = TypeVar("Maker", bound=Callable[..., Any])

_CACHED_BYTES = 2**25
_REPLAYED_AXIS = 2**10
_LONG_AXIS = 2**22


def cached(make: Maker) -> Maker:
    """Keeps what `make` returns, up to a size: a table for sound is as long as the recording."""
    held = 0

    @functools.lru_cache(maxsize=256)
    @functools.wraps(make)
    def tables(*args: Any) -> Any:
        nonlocal held
        made = make(*args)
        axes = [made] if isinstance(made, AxisTable) else made
        size = sum(array.nbytes for axis in axes for array in axis[1:] if array is not None)
        if held > _CACHED_BYTES:
            tables.cache_clear()
            held = 0
        held += size
        return made

    return cast(Maker, tables)


def require_room(input: Tensor, sizes: Sequence[int]) -> None:
    """Raise now if `input` cannot take these last sizes, before their tables fill the memory."""
    if max(sizes) > _REPLAYED_AXIS:
        gate.never_replay()  # for the gate would keep the tables, whatever their size
    if max(sizes) > _LONG_AXIS:
        buffers.empty((*input._shape[: -len(sizes)], *sizes), input.dtype.numpy)
