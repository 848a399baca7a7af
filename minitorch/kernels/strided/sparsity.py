"""The ways from the strided layout into the sparse one."""

import numpy as np

from minitorch.core.buffers import AllocationError, Coo
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels.marks import on_tensors
from minitorch.kernels.sparse import coo


@on_tensors
def sparse_coo(indices: Tensor, values: Tensor, shape: Shape, coalesced: bool) -> Tensor:
    """It shares the values. The indices are copied, so that they stay as they were checked."""
    entries = coo.cast(values._plain_array(), values.dtype.numpy)
    return coo.from_parts(Coo(indices._plain_array().copy(), entries, coalesced), shape)


@on_tensors
def to_sparse(self: Tensor, sparse_dim: int) -> Tensor:
    try:
        return coo.from_parts(coo.sparsified(self._plain_array(), sparse_dim), self._shape)
    except MemoryError as error:
        raise AllocationError.of(error) from None


def entries(self: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.broadcast_to(self[tuple(indices)], (indices.shape[1], *self.shape[len(indices) :]))
