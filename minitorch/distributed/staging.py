"""Tensors as the plain, C-ordered arrays that travel, whatever their format and device."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minitorch.core import buffers
from minitorch.core.gpu_storage import host_values
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.ops.writing import check_writable


def describe(tensor: Tensor) -> str:
    return f"{tensor.dtype.name}{list(tensor._shape)}"


def check(name: str, *tensors: Any, written: bool = False) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}: expected a Tensor, not {type(tensor).__name__}")
        if tensor.layout.is_sparse:
            raise RuntimeError(f"{name} takes no sparse tensor. Call to_dense() first.")
        if written:
            check_writable(name, tensor)


def read(tensor: Tensor) -> np.ndarray:
    """The values, for reading only."""
    return np.asarray(host_values(tensor), order="C")


@contextlib.contextmanager
def writing(tensors: Sequence[Tensor], keep: bool = False) -> Iterator[list[np.ndarray]]:
    """An array for each tensor: its own memory, or a stand-in that is written back at the end.

    With `keep`, stand-ins start with the values. As in PyTorch, autograd does not see the write.
    """
    arrays, staged = [], []
    for tensor in tensors:
        if not (tensor.is_cuda or tensor._blocked()) and tensor._plain_array().flags.c_contiguous:
            arrays.append(tensor._plain_array())
        else:
            shape, dtype = tensor._shape, tensor.dtype.numpy
            arrays.append(read(tensor) if keep else buffers.empty(shape, dtype))
            staged.append((tensor, arrays[-1]))
    yield arrays
    for tensor, array in staged:
        write(tensor, array)


def write(tensor: Tensor, array: np.ndarray) -> None:
    """Write over a tensor's values, unseen by autograd."""
    if tensor.is_cuda:
        tensor.data.copy_(from_array(array))
    else:
        copying.assign(tensor, from_array(array))
