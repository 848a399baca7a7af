"""Memory in each format, and the reorders between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minitorch import _native
from minitorch.core import trace
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS, CHANNELS_LAST, PLAIN
from minitorch.core.recipes import Masked, Recipe
from minitorch.core.shapes import Order, Shape

FLOAT32: np.dtype = np.dtype(np.float32)


class AllocationError(RuntimeError, MemoryError):
    """There is not enough memory. PyTorch raises one base and NumPy the other."""

    @classmethod
    def of(cls, error: Exception) -> "AllocationError":
        """For memory that NumPy, Python or native code asked for."""
        return error if isinstance(error, cls) else cls(f"can't allocate memory: {error}")


def empty(shape: Shape, dtype: np.dtype = FLOAT32, order: Order = None) -> np.ndarray:
    """An uncleared plain array on the caching allocator."""
    try:
        return _native.empty(shape, dtype, order)
    except (MemoryError, TypeError):  # TypeError: a size beyond 64 bits
        raise AllocationError(
            f"can't allocate memory: shape {tuple(shape)} of {dtype} needs "
            f"{math.prod(shape) * dtype.itemsize} bytes"
        ) from None


class Blocked:
    """A tensor's values as [batch][channel / 16][*spatial][16], with zeros past the last channel.

    `order` is the order of dimensions that the values take if they become plain. `contents` is
    the array, or a recipe until somebody needs the array. A `mask` has a bit for each value,
    set unless that is at most zero; it comes with a frozen array, so no write can outdate it.
    """

    __slots__ = ("contents", "dtype", "mask", "order", "shape")

    def __init__(
        self,
        shape: Shape,
        dtype: np.dtype = FLOAT32,
        order: Order = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.shape, self.dtype, self.order = shape, dtype, order
        self.contents: np.ndarray | Recipe = recipe or self._new_array()
        self.mask: np.ndarray | None = None

    def _new_array(self) -> np.ndarray:
        shape = self.shape
        return empty((shape[0], -(-shape[1] // BLOCK), *shape[2:], BLOCK), self.dtype)

    @property
    def array(self) -> np.ndarray:
        """The values, to read. Only their maker may write here."""
        while not isinstance(contents := self.contents, np.ndarray):
            array = contents.values if type(contents) is Masked else self._new_array()
            _native.chain.run(contents, ((array, False),), self.shape[1], None)
            if self.contents is contents:  # or another thread was quicker
                self.contents = array
        return contents

    @property
    def is_writable(self) -> bool:
        return isinstance(self.contents, np.ndarray) and self.contents.flags.writeable

    def writable(self) -> np.ndarray:
        """The values, to write to. Recipes and the mask keep the array that was frozen for them."""
        array = self.array
        if not array.flags.writeable:
            array, shared = self._new_array(), array
            np.copyto(array, shared)
            self.contents, self.mask = array, None
        return array

    @property
    def format(self) -> str:
        return BLOCKED_FORMATS[len(self.shape)]

    def clear_padding(self) -> None:
        if used := self.shape[1] % BLOCK:
            self.array[:, -1, ..., used:] = 0


class Coo(NamedTuple):
    """A sparse tensor's entries. Both arrays are contiguous, and every index is in range."""

    indices: np.ndarray  # int64 (sparse dimensions, entries)
    values: np.ndarray  # (entries, *dense dimensions)
    coalesced: bool  # whether the indices are known to be sorted and distinct


def to_blocked(plain: np.ndarray) -> Blocked:
    blocked = Blocked(plain.shape, plain.dtype)
    _reorder(pack, plain, blocked, (PLAIN, blocked.format))
    return blocked


def to_plain(blocked: Blocked) -> np.ndarray:
    plain = empty(blocked.shape, blocked.dtype, blocked.order)
    _reorder(unpack, plain, blocked, (blocked.format, PLAIN))
    return plain


def _reorder(
    move: Callable[[np.ndarray, Blocked], None],
    plain: np.ndarray,
    blocked: Blocked,
    formats: tuple[str, str],
) -> None:
    if not trace.listeners:
        return move(plain, blocked)
    with trace.timing(trace.Event("reorder", "blocked", move.__name__, formats, (plain.shape,))):
        move(plain, blocked)


def pack(plain: np.ndarray, blocked: Blocked) -> None:
    if plain.dtype == FLOAT32:
        _native.reorder.to_blocked(_merge_pixels(plain), _merge_blocked_pixels(blocked))
        return
    for lanes, channels in _blocks(plain, blocked):
        lanes[...] = channels
    blocked.clear_padding()


def unpack(plain: np.ndarray, blocked: Blocked) -> None:
    pixels_merge = blocked.order in (None, CHANNELS_LAST.get(plain.ndim))
    if plain.dtype == FLOAT32 and pixels_merge:
        _native.reorder.to_plain(_merge_blocked_pixels(blocked), _merge_pixels(plain))
        return
    for lanes, channels in _blocks(plain, blocked):
        channels[...] = lanes


def _merge_pixels(plain: np.ndarray) -> np.ndarray:
    return plain.reshape(*plain.shape[:2], math.prod(plain.shape[2:]))


def _merge_blocked_pixels(blocked: Blocked) -> np.ndarray:
    return blocked.array.reshape(*blocked.array.shape[:2], math.prod(blocked.shape[2:]), BLOCK)


def _blocks(plain: np.ndarray, blocked: Blocked) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each block's real lanes, beside the same channels of the plain array."""
    channels = np.moveaxis(plain, 1, -1)
    parts = (channels[..., first : first + BLOCK] for first in range(0, plain.shape[1], BLOCK))
    return [(blocked.array[:, i, ..., : part.shape[-1]], part) for i, part in enumerate(parts)]
