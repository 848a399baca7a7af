"""Memory in each format, and the reorders between them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minitorch import _native
from minitorch.core import devices, dtypes, shapes, steps, trace
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS, CHANNELS_LAST, PLAIN, strided
from minitorch.core.shapes import Order, Shape

if TYPE_CHECKING:
    from minitorch.core.tensor import Tensor

    class NativeBlocked:
        shape: Shape
        order: Order
        values: Tensor
        signs: Tensor | None

else:
    NativeBlocked = _native.core.Blocked

FLOAT32: np.dtype = np.dtype(np.float32)
_SMALLEST_NATIVE_COPY = 8192


class AllocationError(RuntimeError, MemoryError):
    """There is not enough memory. PyTorch raises one base and NumPy the other."""

    @classmethod
    def of(cls, error: Exception) -> AllocationError:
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


@functools.lru_cache(maxsize=1024)
def _dense_spec(shape: Shape, dtype: dtypes.dtype, order: Order = None) -> Any:
    return _native.core.Spec(shape, shapes.dense_strides(shape, order), dtype, devices.cpu, strided)


@functools.lru_cache(maxsize=1024)
def spec_in_blocks(shape: Shape, dtype: dtypes.dtype) -> Any:
    """That of the values of a blocked tensor."""
    return _dense_spec((shape[0], -(-shape[1] // BLOCK), *shape[2:], BLOCK), dtype)


def new_tensor(shape: Shape, dtype: dtypes.dtype) -> Tensor:
    """Uncleared and contiguous. Unlike a tensor on an array, it may live in a chain's tiles."""
    return _native.core.empty(_dense_spec(shape, dtype))


class Blocked(NativeBlocked):
    """A tensor's values as [batch][channel / 16][*spatial][16], with zeros past the last channel.

    `values` is a plain tensor of that shape. `order` is the order of dimensions that they take if
    they become plain. `signs` may have a bit for each value, set unless that is at most zero.
    """

    __slots__ = ()

    def __init__(self, shape: Shape, dtype: np.dtype = FLOAT32, order: Order = None) -> None:
        self.shape, self.order = shape, order
        self.values = _native.core.empty(spec_in_blocks(shape, dtypes.FROM_NUMPY[dtype]))

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype.numpy

    def plain_spec(self) -> Any:
        """That of a tensor with these values."""
        return _dense_spec(self.shape, self.values.dtype, self.order)

    @property
    def array(self) -> np.ndarray:
        """The values, to read. Only their maker may write here."""
        return self.values._plain_array()

    def written(self) -> Tensor:
        """The values, for a write, which outdates the signs."""
        self.signs = None
        return self.values

    def writable(self) -> np.ndarray:
        return self.written()._plain_array()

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
    _reorder(pack, plain, blocked)
    return blocked


def to_plain(blocked: Blocked) -> np.ndarray:
    plain = empty(blocked.shape, blocked.dtype, blocked.order)
    _reorder(unpack, plain, blocked)
    return plain


def reorder_event(packs: bool, shape: Shape) -> trace.Event:
    name, blocked = "pack" if packs else "unpack", BLOCKED_FORMATS[len(shape)]
    formats = (PLAIN, blocked) if packs else (blocked, PLAIN)
    return trace.Event("reorder", "blocked", name, formats, (shape,))


def _reorder(
    move: Callable[[np.ndarray, Blocked], None], plain: np.ndarray, blocked: Blocked
) -> None:
    if not trace.listeners:
        return move(plain, blocked)
    with trace.timing(reorder_event(move is pack, plain.shape)):
        move(plain, blocked)


def pack(plain: np.ndarray, blocked: Blocked) -> None:
    if _is_native(plain.dtype):
        steps.run(_native.steps.reorder, (True,), blocked.values, _merge_pixels(plain))
        return
    for lanes, channels in _blocks(plain, blocked):
        copy(lanes, channels)
    blocked.clear_padding()


def unpack(plain: np.ndarray, blocked: Blocked) -> None:
    pixels_merge = blocked.order in (None, CHANNELS_LAST.get(plain.ndim))
    if _is_native(plain.dtype) and pixels_merge:
        steps.run(_native.steps.reorder, (False,), blocked.values, _merge_pixels(plain))
        return
    for lanes, channels in _blocks(plain, blocked):
        copy(channels, lanes)


def _merge_pixels(plain: np.ndarray) -> Tensor:
    return _native.core.from_array(plain.reshape(*plain.shape[:2], math.prod(plain.shape[2:])))


def _blocks(plain: np.ndarray, blocked: Blocked) -> list[tuple[np.ndarray, np.ndarray]]:
    """The whole blocks and the last one's real lanes, beside the same channels of `plain`."""
    (batch, channels, *spatial), array = plain.shape, blocked.array
    whole, rest = divmod(channels, BLOCK)
    in_blocks = plain[:, : whole * BLOCK].reshape(batch, whole, BLOCK, *spatial)
    pairs = [(array[:, :whole], np.moveaxis(in_blocks, 2, -1))]
    if rest:
        pairs.append((array[:, whole, ..., :rest], np.moveaxis(plain[:, -rest:], 1, -1)))
    return pairs


@functools.cache
def _is_native(dtype: np.dtype) -> bool:
    return dtype.isnative and dtype.name in _native.core.elements


def suits_steps(*arrays: np.ndarray) -> bool:
    """Whether a copy between these is native, and large enough to pay for the way there."""
    return arrays[0].size >= _SMALLEST_NATIVE_COPY and all(
        _is_native(array.dtype) and array.flags.aligned and min((0, *array.strides)) == 0
        for array in arrays
    )


def copy(target: np.ndarray, source: np.ndarray) -> None:
    """`target[...] = source`."""
    if target.dtype.kind == "c" and source.dtype == target.dtype:  # steps can move their bits
        target, source = (array[..., None].view(np.int64) for array in (target, source))
    if suits_steps(target, source):
        steps.copy(_native.core.from_array(target), _native.core.from_array(source))
    else:
        np.copyto(target, source, casting="unsafe")
