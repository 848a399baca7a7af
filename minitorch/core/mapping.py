"""Storages that lie in the file, and are read as they are used."""

import mmap
import os
import weakref
from typing import IO

import numpy as np

# By device and inode. Each lasts as long as a tensor lies in it.
_mapped: weakref.WeakKeyDictionary[mmap.mmap, tuple[int, int]] = weakref.WeakKeyDictionary()


class MappedFile:
    """Unless it is `shared`, a write to a tensor changes neither the file nor another map of it."""

    def __init__(self, file: IO[bytes], shared: bool = False) -> None:
        access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
        self._memory = mmap.mmap(file.fileno(), 0, access=access)
        status = os.fstat(file.fileno())
        _mapped[self._memory] = status.st_dev, status.st_ino

    def array(self, offset: int, dtype: np.dtype, count: int) -> np.ndarray:
        array = np.frombuffer(self._memory, dtype, count, offset)
        return array if array.flags.aligned else array.copy()


def is_mapped(status: os.stat_result) -> bool:
    """Whether writing into this file would change tensors of this process."""
    return (status.st_dev, status.st_ino) in _mapped.copy().values()
