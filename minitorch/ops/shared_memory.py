"""Memory that several processes map.

Each segment costs a file descriptor, so storages of about one size are packed into one. No place is
ever used twice, because nobody knows when other processes are done with it.
"""

import ctypes
import mmap
import os
import tempfile
import threading
import weakref
from typing import Any

import numpy as np

from minitorch.ops.keeper import NAME_BYTES

_STORAGES_IN_A_SEGMENT = 64  # or so; one survivor keeps the memory of them all
_SMALLEST_SEGMENT, _LARGEST_SEGMENT = 1 << 18, 1 << 26
_ALIGNMENT = 64

# Python's own mmap would hold a second descriptor.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.mmap.restype = ctypes.c_ssize_t
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


class Segment:
    """Maps a file that is in no folder, so nothing outlives the last process that uses it."""

    def __init__(self, name: bytes, descriptor: int) -> None:
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.name, self.descriptor, self.size = name, descriptor, os.fstat(descriptor).st_size
        self.used = 0
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address: int = _libc.mmap(None, self.size, access, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), f"cannot map {self.size} bytes of shared memory")
        weakref.finalize(self, _libc.munmap, self.address, self.size).atexit = False
        segments[name] = self

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {
            "data": (self.address, False),
            "shape": (self.size,),
            "typestr": "|u1",
            "version": 3,
        }

    def vector(self, offset: int, length: int, dtype: np.dtype) -> np.ndarray:
        """The elements that start `offset` bytes in."""
        return np.ndarray(length, dtype, np.asarray(self), offset)

    def keep_filling(self) -> None:
        """Go on with this segment even when its storages are gone, for a receiver may keep them."""
        with lock:
            _kept.update({size: self for size, last in _filling.items() if last is self})


segments: weakref.WeakValueDictionary[bytes, Segment] = weakref.WeakValueDictionary()
# The segment that this process is filling, by size class, and those that it holds on to.
_filling: weakref.WeakValueDictionary[int, Segment] = weakref.WeakValueDictionary()
_kept: dict[int, Segment] = {}
lock = threading.RLock()


def _leave_filling_to_the_parent() -> None:
    global lock
    lock = threading.RLock()
    _filling.clear()
    _kept.clear()


os.register_at_fork(after_in_child=_leave_filling_to_the_parent)


def _new_segment(size: int) -> Segment:
    in_memory = hasattr(os, "memfd_create")
    with (
        open(os.memfd_create("minitorch"), "wb") if in_memory else tempfile.TemporaryFile() as file
    ):
        file.truncate(size)  # which takes no memory yet
        return Segment(os.urandom(NAME_BYTES), os.dup(file.fileno()))


def _reserve(nbytes: int) -> tuple[Segment, int]:
    if 2 * nbytes > _LARGEST_SEGMENT:
        return _new_segment(nbytes), 0
    size = min(max(nbytes * _STORAGES_IN_A_SEGMENT, _SMALLEST_SEGMENT), _LARGEST_SEGMENT)
    size_class = max(nbytes, _SMALLEST_SEGMENT // _STORAGES_IN_A_SEGMENT).bit_length()
    with lock:
        segment = _filling.get(size_class)
        if segment is None or segment.used + nbytes > segment.size:
            _kept.pop(size_class, None)
            _filling[size_class] = segment = _new_segment(size)
        offset = segment.used
        segment.used += nbytes + -nbytes % _ALIGNMENT
        return segment, offset


def copied(flat: np.ndarray) -> np.ndarray:
    """The same vector in shared memory."""
    segment, offset = _reserve(max(flat.nbytes, 1))
    # A write reports a lack of room, where a store to the mapping would crash.
    data, written = flat.view(np.uint8), 0
    while written < data.size:
        written += os.pwrite(segment.descriptor, data[written:][: 1 << 30].data, offset + written)
    return segment.vector(offset, flat.size, flat.dtype)


def segment_of(array: Any) -> Segment | None:
    """The segment that holds `array`, if any does."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, Segment) else None
