"""The reference kernels for indexing, with the checks and dtypes that CuPy lacks."""

import math
from collections.abc import Sequence

import numpy as np

from minitorch.core import devices, gpu, keys
from minitorch.core.gpu import Array, cupy
from minitorch.core.gpu_storage import from_gpu_array
from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds
from minitorch.kernels.cuda import copies, elementwise
from minitorch.kernels.marks import any_device, on_tensors
from minitorch.kernels.strided import indexing


def _checked(op: str, self: Tensor, indices: Sequence[Tensor | None]) -> list[Array | None]:
    """The indices on the GPU. They may come from the CPU. CuPy wraps one that is out of range."""
    if not self._key & keys.CUDA:
        raise devices.mismatch(op, self.device, devices.current_gpu())
    is_used = all(index is None or index.numel() for index in indices)
    for dim, (index, size) in enumerate(zip(indices, self._shape, strict=False)):
        if index is not None and is_used:
            _require_in_range(op, index, dim, size)
    return [None if index is None else copies.on_gpu(index)._plain_array() for index in indices]


def _require_in_range(op: str, index: Tensor, dim: int, size: int) -> None:
    if not size:  # there is nothing to wrap to
        raise bounds.stray_value(op, int(index.max()), dim, size)
    bounds.require_within(index, -size if op in bounds.WRAPPING else 0, size - 1, op, dim)


@any_device
@on_tensors
def index(self: Tensor, indices: Sequence[Tensor | None], caller: str) -> Tensor:
    positions, array = _checked(caller, self, indices), self._plain_array()
    return from_gpu_array(indexing.index(gpu.as_bits(array), positions, caller).view(array.dtype))


@any_device
@on_tensors
def index_put_(
    self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool, caller: str
) -> None:
    subscript = indexing.subscript(_checked(caller, self, indices))
    if values.numel() > 1 and not values._key & keys.CUDA:
        raise devices.mismatch("index_put_", self.device, values.device)
    target, source = self._plain_array(), copies.on_gpu(values)._plain_array()
    while source.ndim and source.shape[0] == 1:  # NumPy would drop these itself
        source = source[0]
    try:
        if accumulate:
            add_at(target, subscript, source)
        else:
            if source.dtype != target.dtype or cupy.may_share_memory(source, target):
                source = copies.copied(source, target.dtype)
            gpu.as_bits(target)[subscript] = gpu.as_bits(source)
    except ValueError as error:  # CuPy checks before it writes
        raise RuntimeError(f"index_put_: {error}") from None


def add_at(target: Array, subscript: tuple[object, ...], values: Array) -> None:
    """target[subscript] += values, for each time that a position appears."""
    sums = target
    if target.itemsize < 4:  # atomic adds need 32 bits
        sums = copies.copied(target, np.dtype(np.int32 if target.dtype.kind in "biu" else "f4"))
    if values.dtype != sums.dtype or cupy.may_share_memory(values, sums):
        values = copies.copied(values, sums.dtype)
    cupy.add.at(sums, subscript, values)
    if sums is not target:
        elementwise.copy(target, sums)


@on_tensors
def embedding(weight: Tensor, indices: Tensor, *options: object) -> Tensor:
    return index(weight, [indices], "embedding")


@on_tensors
def require_within(self: Tensor, low: float, high: float, caller: str) -> None:
    bounds.require_within(self, low, high, caller)


def unique(self: Array, dim: int) -> tuple[Array, ...]:
    """Slices are ranked one column at a time. CuPy would subtract each pair, from Python."""
    slices = cupy.moveaxis(self, dim, 0)
    ranks = cupy.zeros(len(slices), np.int64)
    for column in slices.reshape(len(slices), math.prod(slices.shape[1:])).T:
        _, places, _ = indexing.unique(column, None)
        _, ranks, _ = indexing.unique(ranks * len(slices) + places, None)
    _, firsts, counts = cupy.unique(ranks, return_index=True, return_counts=True)
    return self.take(firsts, dim), ranks, counts
