"""The memory that aliases share (native/core/storage.h).

A storage born blocked goes plain the first time that someone looks, and stays so. A kernel reads
its buffer once and holds on to it, so a swap by another thread cannot hurt it.
"""

import ctypes
import os
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, shapes
from minitorch.core.buffers import Blocked
from minitorch.core.callbacks import lend
from minitorch.core.shapes import Shape

if TYPE_CHECKING:

    class Storage:
        buffer: Any  # Blocked, Coo or a CuPy array; None for plain memory, and on the meta device
        keeper: Any  # what owns the plain memory
        address: int
        bytes: int
        is_writable: bool
        version: int
        serial: int  # a later storage has a higher one

        def __init__(self, array_or_buffer: Any) -> None: ...
        def hold(self, array_or_buffer: Any) -> None: ...

else:
    Storage = _native.core.Storage

lend(Blocked=Blocked)

_swap_lock = threading.RLock()
os.register_at_fork(
    before=_swap_lock.acquire, after_in_parent=_swap_lock.release, after_in_child=_swap_lock.release
)


def unblock(storage: Storage) -> None:
    """A reorder is not a write, so the version stays."""
    with _swap_lock:
        if isinstance(storage.buffer, Blocked):
            storage.hold(buffers.to_plain(storage.buffer))


def new_counter(version: int = 0) -> Storage:
    """A storage of nothing, for a tensor whose writes are counted apart from its memory's."""
    counter = Storage(None)
    counter.version = version
    return counter


def address_of(storage: Storage) -> int:
    """Where the first byte of strided memory lies, on the host or on a GPU."""
    on_gpu = storage.buffer
    return storage.address if on_gpu is None else on_gpu.data.ptr


def align(storage: Storage) -> None:
    """Kernels read only aligned elements, so other memory moves, and takes its tensors along."""
    aligned = buffers.empty((storage.bytes,), np.dtype(np.uint8))
    ctypes.memmove(aligned.ctypes.data, storage.address, storage.bytes)
    if not storage.is_writable:
        aligned.flags.writeable = False
    storage.hold(aligned)


def element_strides(array: np.ndarray) -> Shape:
    size = array.itemsize
    strides = tuple([step // size for step in array.strides])
    # NumPy gives a new empty array no strides at all.
    return strides if array.size or any(strides) else shapes.dense_strides(array.shape)
