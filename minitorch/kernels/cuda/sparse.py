"""Sparse tensors on the GPU: building, copying and making them dense, which all else relies on."""

import math
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes, gpu, keys, layouts
from minitorch.core.buffers import Coo
from minitorch.core.gpu import Array, cupy
from minitorch.core.gpu_storage import from_gpu_array
from minitorch.core.requests import WRITE_ONE
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels.cuda import copies, elementwise, indexing
from minitorch.kernels.marks import on_tensors
from minitorch.kernels.protocol import Op
from minitorch.kernels.sparse import coo, optimizers


def _from_parts(indices: Array, values: Array, is_coalesced: bool, shape: Shape) -> Tensor:
    return coo.from_parts(Coo(indices, values, is_coalesced), shape, devices.current_gpu())


def _row_numbers(indices: Array, shape: Shape) -> Array:
    rows = cupy.zeros(indices.shape[1], np.int64)
    for positions, size in zip(indices, shape, strict=False):
        rows = rows * size + positions
    return rows


def _summed(count: int, rows: Array, values: Array) -> Array:
    """`count` rows, each the sum of the values that name it."""
    table = gpu.empty((count, *values.shape[1:]), values.dtype)
    elementwise.copy(table, 0)
    indexing.add_at(table, (rows,), values)
    return table


def densified(tensor: Tensor) -> Tensor:
    if not tensor.is_sparse or not tensor._key & keys.CUDA:
        return coo.densified(tensor)
    indices, values, _ = coo.parts(tensor)
    count = math.prod(tensor._shape[: len(indices)])
    table = _summed(count, _row_numbers(indices, tensor._shape), values)
    return from_gpu_array(table.reshape(tensor._shape))


def assign(target: Tensor, source: Tensor) -> None:
    """Write `source`, broadcast, into a `target` on the same device. Either may be sparse."""
    if not target.is_sparse:
        return copies.assign(target, densified(source))
    if not source.is_sparse or source._shape != target._shape:
        dense = densified(target)
        copies.assign(dense, densified(source))
        source = to_sparse(dense, len(coo.parts(target).indices))
    target._storage.hold(coo.parts(to_copy(source, target.dtype, None)))


@on_tensors
def sparse_coo(indices: Tensor, values: Tensor, shape: Shape, coalesced: bool) -> Tensor:
    """It shares the values. The indices are copied, so that they stay as they were checked."""
    entries = (values if values.is_contiguous() else copies.to_dense(values))._plain_array()
    return _from_parts(indices._plain_array().copy(), entries, coalesced, shape)


@on_tensors
def to_sparse(self: Tensor, sparse_dim: int) -> Tensor:
    is_set = copies.copied(self._plain_array(), np.dtype(bool)).any(
        tuple(range(sparse_dim, self.ndim))
    )
    indices = cupy.argwhere(is_set).T.copy()
    return _from_parts(indices, entries(self._plain_array(), indices), True, self._shape)


def entries(self: Array, indices: Array) -> Array:
    rows = copies.copied(self, self.dtype).reshape(
        math.prod(self.shape[: len(indices)]), *self.shape[len(indices) :]
    )
    return gpu.as_bits(rows).take(_row_numbers(indices, self.shape), 0).view(self.dtype)


def to_dense(self: Tensor) -> Tensor:
    return densified(self)


def coalesce(self: Tensor) -> Tensor:
    indices, values, _ = coo.parts(self)
    rows = _row_numbers(indices, self._shape)
    distinct, firsts, places = cupy.unique(rows, return_index=True, return_inverse=True)
    sums = _summed(len(distinct), places, values)
    return _from_parts(indices.take(firsts, 1), sums, True, self._shape)


def values(self: Tensor) -> Tensor:
    result = from_gpu_array(coo.parts(self).values)
    result._version_counter = self._version_counter
    return result


def clone(self: Tensor, memory_format: layouts.memory_format | None) -> Tensor:
    return to_copy(self, self.dtype, memory_format)


def to_copy(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    source = self if coo.converts_by_entry(self, dtype) else coalesce(self)
    indices, entries, is_coalesced = coo.parts(source)
    entries = copies.copied(entries, dtype.numpy)
    return _from_parts(indices.copy(), entries, is_coalesced, self._shape)


def to_device(self: Tensor, device: devices.device, non_blocking: bool) -> Tensor:
    indices, entries, is_coalesced = coo.parts(self)
    if device.type == "cuda":
        return _from_parts(gpu.upload(indices), gpu.upload(entries), is_coalesced, self._shape)
    on_host = Coo(gpu.download(indices), gpu.download(entries), is_coalesced)
    return coo.from_parts(on_host, self._shape)


def copy_(self: Tensor, src: Tensor, non_blocking: bool, *, op: Op) -> None:
    if src.device != self.device:
        src = (to_device if src.is_sparse else copies.to_device)(src, self.device, False)
        op.compute(self, src, False, WRITE_ONE)
    else:
        assign(self, src)


def empty_like(
    self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None
) -> Tensor:
    indices, entries, _ = coo.parts(self)
    none = gpu.empty((0, *entries.shape[1:]), dtype.numpy)
    return _from_parts(indices[:, :0].copy(), none, True, self._shape)


def zero_(self: Tensor) -> None:
    self._storage.hold(coo.parts(empty_like(self, self.dtype, None)))


def adam(
    param: Tensor,
    gradient: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    """Adam on the rows that the gradient names. The others stand still."""
    indices, g, _ = coo.parts(coalesce(gradient))
    rows, wide = tuple(indices), coo.working_dtype(param.dtype)
    arrays: list[Any] = [tensor._plain_array() for tensor in (param, exp_avg, exp_avg_sq)]
    p, m, v = (copies.copied(gpu.as_bits(a)[rows].view(a.dtype), wide) for a in arrays)
    g = copies.copied(g, wide) * (-1 if maximize else 1)
    results = optimizers.adam_rows(p, g, m, v, step, lr, beta1, beta2, eps)
    for array, updated in zip(arrays, results, strict=True):
        gpu.as_bits(array)[rows] = gpu.as_bits(copies.copied(updated, array.dtype))
