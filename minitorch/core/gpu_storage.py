"""Storage on the GPU, and host storage that the GPU can read while Python goes on."""

import math

import numpy as np

from minitorch.core import devices, dtypes, gpu, keys, layouts, shapes
from minitorch.core.shapes import Order, Shape
from minitorch.core.specs import Spec
from minitorch.core.storage import Storage, element_strides
from minitorch.core.tensor import Tensor, from_array, from_storage


class Pinned(np.ndarray):
    """An array in page-locked memory."""


def from_gpu_array(array: gpu.Array) -> Tensor:
    """A strided tensor with a new storage around a CuPy array."""
    dtype, device = dtypes.FROM_NUMPY[array.dtype], devices.current_gpu()
    spec = Spec(array.shape, element_strides(array), dtype, device, layouts.strided)
    storage = Storage(array)
    storage.bytes = spec.span * dtype.itemsize
    return from_storage(spec, storage)


def read_only(tensor: Tensor) -> Tensor:
    """A tensor with no history on the same memory, which ops refuse to write to."""
    locked = (from_gpu_array if tensor._key & keys.CUDA else from_array)(tensor._plain_array())
    locked._storage.is_writable = False
    return locked


def new_on_gpu(shape: Shape, dtype: np.dtype, order: Order = None) -> Tensor:
    return from_gpu_array(gpu.empty(shape, dtype, order))


def new_pinned(shape: Shape, dtype: np.dtype, order: Order = None) -> Tensor:
    count = math.prod(shape)
    memory = gpu.cupy.cuda.alloc_pinned_memory(max(count, 1) * dtype.itemsize)
    flat = from_array(Pinned(count, dtype, memory))
    return flat._view(shape, shapes.dense_strides(shape, order), 0)


def host_values(tensor: Tensor) -> np.ndarray:
    """A strided tensor's values as a NumPy array, for reading only, wherever the tensor lives."""
    return (
        gpu.download(tensor._plain_array()) if tensor._key & keys.CUDA else tensor._plain_values()
    )
