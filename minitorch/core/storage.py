"""The memory that aliases share (native/core/storage.h).

A storage born blocked goes plain the first time that someone looks, and stays so. A kernel reads
its buffer once and holds on to it, so a swap by another thread cannot hurt it.
"""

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


class UntypedStorage:
    """What users see of a storage."""

    def __init__(self, storage: Storage) -> None:
        unblock(storage)
        self._storage = storage

    def nbytes(self) -> int:
        """The size of the memory."""
        return self._storage.bytes

    def data_ptr(self) -> int:
        """The address of its first byte."""
        on_gpu = self._storage.buffer
        return self._storage.address if on_gpu is None else on_gpu.data.ptr

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UntypedStorage) and self._storage is other._storage

    def __hash__(self) -> int:
        return hash(self._storage)


def element_strides(array: np.ndarray) -> Shape:
    size = array.itemsize
    strides = tuple([step // size for step in array.strides])
    # NumPy gives a new empty array no strides at all.
    return strides if array.size or any(strides) else shapes.dense_strides(array.shape)
