"""Memory that several processes map, and how `multiprocessing` passes it on.

This loads on first use, as `multiprocessing` loads slowly.
"""

import mmap
import os
import tempfile
import weakref
from multiprocessing import reduction
from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.storage import element_strides
from minitorch.core.tensor import Tensor, from_array
from minitorch.ops import pickling


class SharedMemory(mmap.mmap):
    """Maps a file that has no name, so nothing outlives the last process that uses it."""

    descriptor: int


def _mapped(descriptor: int) -> SharedMemory:
    memory = SharedMemory(descriptor, 0)
    memory.descriptor = descriptor
    weakref.finalize(memory, os.close, descriptor)
    return memory


def copied(flat: np.ndarray) -> np.ndarray:
    """The same vector in shared memory."""
    in_memory = hasattr(os, "memfd_create")
    with (
        open(os.memfd_create("minitorch"), "wb") if in_memory else tempfile.TemporaryFile() as file
    ):
        # A write reports a lack of room, where a store to the mapping would crash.
        file.write(flat.view(np.uint8).data or b"\0")
        file.flush()
        return np.ndarray(flat.shape, flat.dtype, _mapped(os.dup(file.fileno())))


def memory_of(array: Any) -> SharedMemory | None:
    """The shared memory that holds `array`, if any does."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, SharedMemory) else None


def _whole(memory: SharedMemory, dtype: dtypes.dtype) -> np.ndarray:
    return np.ndarray(len(memory) // dtype.itemsize, dtype.numpy, memory)


def _receive_memory(handle: Any) -> SharedMemory:
    return _mapped(handle.detach())


def _receive_tensor(
    memory: SharedMemory, dtype: dtypes.dtype, shape: Shape, strides: Shape, offset: int
) -> Tensor:
    return from_array(_whole(memory, dtype))._view(shape, strides, offset)


def _send_memory(memory: SharedMemory) -> Any:
    return _receive_memory, (reduction.DupFd(memory.descriptor),)


def _send_tensor(tensor: Tensor) -> Any:
    """A Parameter, or a tensor with attributes, pickles as a bare tensor and the rest."""
    memory = memory_of(tensor._storage.buffer)
    if memory is None or not tensor.numel() or not pickling.is_bare(tensor):
        return tensor.__reduce_ex__(2)
    array, dtype = tensor._look(), tensor.dtype
    offset = (array.ctypes.data - _whole(memory, dtype).ctypes.data) // dtype.itemsize
    return _receive_tensor, (memory, dtype, array.shape, element_strides(array), offset)


# `multiprocessing` alone pickles this way. `pickle` and `save` go on copying the values.
reduction.register(SharedMemory, _send_memory)
reduction.register(Tensor, _send_tensor)
