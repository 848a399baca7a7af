"""Storage on the GPU, and host storage that the GPU can read while Python goes on."""

import math

import numpy as np

from minitorch.core import gpu, keys, shapes
from minitorch.core.shapes import Order, Shape
from minitorch.core.storage import Storage, element_strides
from minitorch.core.tensor import Tensor, from_array


class GpuStorage(Storage):
    """Its buffer is a CuPy array, which is never blocked."""

    __slots__ = ()

    def flat(self) -> gpu.Array:
        array = self.plain()
        return gpu.view(array, (shapes.span(array.shape, element_strides(array)),), (1,))

    def view(self, dtype: np.dtype, shape: Shape, strides: Shape, offset: int) -> gpu.Array:
        start = 0 if 0 in shape else offset * dtype.itemsize
        return gpu.view(self.buffer, shape, strides, start, dtype)

    def data_ptr(self) -> int:
        array: gpu.Array = self.buffer
        return array.data.ptr


class LockedGpuStorage(GpuStorage):
    """One that may only be read. CuPy has no read-only arrays."""

    __slots__ = ()

    is_locked = True


class PinnedStorage(Storage):
    """Its buffer is a NumPy array in page-locked memory."""

    __slots__ = ()


def from_gpu_array(array: gpu.Array) -> Tensor:
    """A strided tensor with a new storage around a CuPy array."""
    tensor = from_array(array)
    tensor._storage = GpuStorage(array)
    tensor._key |= keys.CUDA
    return tensor


def read_only(tensor: Tensor) -> Tensor:
    """A tensor with no history on the same memory, which ops refuse to write to."""
    array = tensor._look().view()
    if not tensor._key & keys.CUDA:
        array.flags.writeable = False
        return from_array(array)
    locked = from_gpu_array(array)
    locked._storage = LockedGpuStorage(array)
    return locked


def new_on_gpu(shape: Shape, dtype: np.dtype, order: Order = None) -> Tensor:
    return from_gpu_array(gpu.empty(shape, dtype, order))


def new_pinned(shape: Shape, dtype: np.dtype, order: Order = None) -> Tensor:
    count = math.prod(shape)
    memory = gpu.cupy.cuda.alloc_pinned_memory(max(count, 1) * dtype.itemsize)
    flat = from_array(np.frombuffer(memory, dtype, count))
    flat._storage = PinnedStorage(flat._look())
    return flat._view(shape, shapes.dense_strides(shape, order), 0)


def host_values(tensor: Tensor) -> np.ndarray:
    """A strided tensor's values as a NumPy array, for reading only, wherever the tensor lives."""
    return gpu.download(tensor._look()) if tensor._key & keys.CUDA else tensor._peek()
