"""The memory that aliases share."""

import os
import threading
from typing import Any, cast

import numpy as np

from minitorch.core import buffers, shapes
from minitorch.core.buffers import Blocked, Coo
from minitorch.core.shapes import Shape

_swap_lock = threading.RLock()
os.register_at_fork(
    before=_swap_lock.acquire, after_in_parent=_swap_lock.release, after_in_child=_swap_lock.release
)


class Storage:
    """A buffer, and a version that counts the writes to it.

    A storage born blocked goes plain the first time that someone looks, and stays so. A kernel
    reads `buffer` once and holds on to it, so a swap by another thread cannot hurt it.
    """

    __slots__ = ("_flat", "buffer", "version")

    is_locked = False  # NumPy's arrays say so themselves

    def __init__(self, buffer: np.ndarray | Blocked | Coo) -> None:
        self.buffer = buffer
        self.version = 0
        self._flat: np.ndarray | None = None

    def plain(self) -> np.ndarray:
        """The one way to look. A reorder is not a write, so the version stays."""
        if isinstance(self.buffer, Blocked):
            with _swap_lock:
                if isinstance(self.buffer, Blocked):
                    self.buffer = buffers.to_plain(self.buffer)
        return cast(np.ndarray, self.buffer)

    def flat(self) -> np.ndarray:
        """Every element, in the order of memory."""
        if self._flat is None:
            array = self.plain()
            if array.flags.c_contiguous:
                self._flat = array.reshape(-1)
            else:
                length = shapes.span(array.shape, element_strides(array))
                as_integers = array.view(f"i{array.itemsize}")  # as_strided knows no bfloat16
                stretch = np.lib.stride_tricks.as_strided(as_integers, (length,), (array.itemsize,))
                self._flat = stretch.view(array.dtype)
        return self._flat

    def view(self, dtype: np.dtype, shape: Shape, strides: Shape, offset: int) -> np.ndarray:
        """An array over part of this storage. NumPy checks that it lies inside."""
        size = dtype.itemsize
        start = 0 if 0 in shape else offset * size
        try:
            return np.ndarray(shape, dtype, self.flat(), start, [step * size for step in strides])
        except ValueError as error:
            raise shapes.GeometryError(
                f"no tensor can have shape {tuple(shape)} and strides {tuple(strides)}: {error}"
            ) from None

    @property
    def owner(self) -> "Storage":
        """The storage that holds the buffer. Aliases of any kind have the same one."""
        return self

    def unversioned(self) -> "Storage":
        return _Unversioned(self.owner)

    def nbytes(self) -> int:
        return self.flat().nbytes

    def data_ptr(self) -> int:
        return self.plain().ctypes.data


class _Unversioned(Storage):
    """Another storage's buffer with a version of its own, for `.data`."""

    __slots__ = ("_owner",)

    def __init__(self, owner: Storage) -> None:
        self._owner = owner
        self.version = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._owner, name)  # the slots that stay empty here

    @property
    def owner(self) -> Storage:
        return self._owner

    def plain(self) -> np.ndarray:
        return self._owner.plain()

    def flat(self) -> np.ndarray:
        return self._owner.flat()

    def view(self, dtype: np.dtype, shape: Shape, strides: Shape, offset: int) -> np.ndarray:
        return self._owner.view(dtype, shape, strides, offset)

    def data_ptr(self) -> int:
        return self._owner.data_ptr()


class Part(Storage):
    """One array of another storage's buffer. A write to either counts as a write to both."""

    __slots__ = ("_whole",)

    def __init__(self, array: np.ndarray, whole: Storage) -> None:
        self.buffer, self._flat, self._whole = array, None, whole

    @property
    def version(self) -> int:
        return self._whole.version

    @version.setter
    def version(self, count: int) -> None:
        self._whole.version = count


def element_strides(array: np.ndarray) -> Shape:
    size = array.itemsize
    strides = tuple([step // size for step in array.strides])
    # NumPy gives a new empty array no strides at all.
    return strides if array.size or any(strides) else shapes.dense_strides(array.shape)
