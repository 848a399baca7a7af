"""Sparse tensors: indices into the first dimensions, and dense values for the others."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch.autograd.mutation import mark_unseen_view
from minitorch.core import dtypes, layouts
from minitorch.core.buffers import Coo
from minitorch.core.gpu_storage import from_gpu_array
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.sparse import coo
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.products import mm
from minitorch.planning.sparse import StorageFallbackWarning

__all__ = ["StorageFallbackWarning", "sparse_coo_tensor", "spmm"]


@declare("function")
def sparse_coo_tensor(
    indices: Any,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: Any = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A sparse tensor from indices (sparse dimensions, entries) and values (entries, ...).

    Entries with the same index add up. The indices are always checked.
    """
    op = "sparse_coo_tensor"
    if values is None:  # a size alone
        indices, values, size = [[]] * len(indices), [], indices
    indices = as_tensor(
        indices, dtypes.int64, indices.device if isinstance(indices, Tensor) else "cpu"
    )
    place = values.device if device is None and isinstance(values, Tensor) else device
    values = as_tensor(values, dtype, place).to_dense(masked_grad=False)
    if device is None and indices.is_cuda:
        values = values.cuda()
    indices = indices.to_dense().cpu()  # to be checked
    if indices.ndim != 2 or values.shape[:1] != indices.shape[1:]:
        raise RuntimeError(
            f"{op}: indices {list(indices.shape)} must be (sparse dimensions, entries), and values "
            f"{list(values.shape)} must have as many entries"
        )
    reach = (indices.amax(1) + 1).tolist() if len(values) else [0] * len(indices)
    shape = arguments.size(op, [(*reach, *values.shape[1:]) if size is None else size])
    if len(shape) < len(indices) or shape[len(indices) :] != values.shape[1:]:
        raise RuntimeError(
            f"{op}: size {shape} does not suit {len(indices)} sparse dimensions "
            f"and values {list(values.shape)}"
        )
    if math.prod(shape[: len(indices)]) >= 2**63:
        raise RuntimeError(f"{op}: the sparse dimensions of {shape} have 2^63 positions or more")
    for dim, positions in enumerate(indices if len(values) else ()):
        for extreme in (int(positions.min()), reach[dim] - 1):
            if not 0 <= extreme < shape[dim]:
                raise RuntimeError(
                    f"{op}: index {extreme} is out of range for dimension {dim} "
                    f"of size {shape[dim]}"
                )
    rows = coo.row_numbers(indices._plain_array(), shape)
    if is_coalesced and not (rows[1:] > rows[:-1]).all():
        raise RuntimeError(f"{op}: is_coalesced=True needs indices that are sorted and distinct")
    indices = indices.to(values.device)
    result = table._sparse_coo(indices, values, shape, bool(is_coalesced) or len(values) < 2)
    return result.requires_grad_() if requires_grad else result


def _as_coo(self: Tensor, sparse_dim: int | None) -> Tensor:
    if self.layout in layouts.COMPRESSED:
        self = coalesce(self.clone()._set_layout(layouts.sparse_coo))
    if self.is_sparse and sparse_dim in (None, tensor_sparse_dim(self)):
        return self
    count = self.ndim if sparse_dim is None else sparse_dim
    if not min(self.ndim, 1) <= arguments.integer("to_sparse", "sparse_dim", count) <= self.ndim:
        raise RuntimeError(f"to_sparse: sparse_dim must be from 1 to {self.ndim}, not {count}")
    return table._to_sparse(self, count)


def _as_compressed(self: Tensor, layout: layouts.layout) -> Tensor:
    if layout is layouts.sparse_csr:
        return coalesce(_as_coo(self, 2)).clone()._set_layout(layout)
    if self.is_cuda:
        raise NotImplementedError("to_sparse: CSC matrices are made on the CPU. Call cpu() first.")
    flipped = _as_coo(self, 2).transpose(0, 1)
    return _as_compressed(flipped, layouts.sparse_csr).transpose(0, 1)


@declare("method")
def to_sparse(
    self: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: layouts.layout | None = None,
    dense_dim: int | None = None,
) -> Tensor:
    """A sparse copy, indexed in `sparse_dim` dimensions: by default all, and 1 is row-sparse.

    `dense_dim` counts the other dimensions instead. The `layout` is COO by default.
    """
    if dense_dim is not None:
        sparse_dim = self.ndim - dense_dim
    if layout in (None, layouts.sparse_coo):
        if self.is_sparse and sparse_dim not in (None, tensor_sparse_dim(self)):
            raise RuntimeError(
                f"to_sparse: the tensor is sparse already, in {tensor_sparse_dim(self)} dimensions"
            )
        return _as_coo(self, sparse_dim)
    if layout not in layouts.COMPRESSED or self.ndim < 2:
        raise RuntimeError(f"to_sparse: cannot give {list(self._shape)} the layout {layout}")
    if (sparse_dim or max(tensor_sparse_dim(self), 2 if self.layout.is_sparse else self.ndim)) != 2:
        raise NotImplementedError(
            f"to_sparse: {layout} holds one matrix, but the shape is {list(self._shape)}. "
            "Give dense_dim, or use COO for a batch."
        )
    return self if self.layout is layout else _as_compressed(self, layout)


@declare("method")
def to_sparse_coo(self: Tensor) -> Tensor:
    """The same as `to_sparse()`."""
    return to_sparse(self)


def _parts(op: str, self: Tensor, coalesced: bool = False) -> Coo:
    if not self.layout.is_sparse:
        raise RuntimeError(f"{op} needs a sparse tensor, but this one has layout {self.layout}")
    if coalesced and not coo.parts(self).coalesced:
        raise RuntimeError(f"{op}: the tensor is uncoalesced. Call coalesce() first, or _{op}().")
    return coo.parts(self)


def _copy_of_indices(self: Tensor, parts: Coo) -> Tensor:
    return (from_gpu_array if self.is_cuda else from_array)(parts.indices.copy())


@declare("method", pure=False)
def is_coalesced(self: Tensor) -> bool:
    """Whether the indices are known to be sorted and distinct."""
    return _parts("is_coalesced", self).coalesced


@declare("method")
def coalesce(self: Tensor) -> Tensor:
    """The same tensor with its indices sorted, and entries of one index added up."""
    return self if _parts("coalesce", self).coalesced else table._coalesce(self)


@declare("method")
def _indices(self: Tensor) -> Tensor:
    """A copy of the indices as they are stored."""
    return _copy_of_indices(self, _parts("_indices", self))


@declare("method")
def _values(self: Tensor) -> Tensor:
    """The values as they are stored, without history."""
    _parts("_values", self)
    return table._sparse_values(self.detach())


@declare("method")
def indices(self: Tensor) -> Tensor:
    """A copy of a coalesced tensor's indices."""
    if self.layout in layouts.COMPRESSED:
        raise RuntimeError(
            f"indices needs a COO tensor, not {self.layout}. Call to_sparse() first."
        )
    return _copy_of_indices(self, _parts("indices", self, coalesced=True))


@declare("method")
def values(self: Tensor) -> Tensor:
    """A coalesced or compressed tensor's values. They share its memory, and pass on gradients."""
    _parts("values", self, coalesced=self.is_sparse)
    if mode.grad_enabled and self.requires_grad and _nnz(coalesce(self.detach())) < _nnz(self):
        raise RuntimeError(
            "values: entries at one position cannot get gradients of their own. "
            "Call coalesce() first, which adds them up."
        )
    result = table._sparse_values(self)
    mark_unseen_view(result, self)
    return result


@declare("method", pure=False)
def _nnz(self: Tensor) -> int:
    """The number of stored entries."""
    return len(_parts("_nnz", self).values)


@declare("method")
def tensor_sparse_dim(self: Tensor) -> int:
    """The number of indexed dimensions."""
    return len(coo.parts(self).indices) if self.layout.is_sparse else 0


@declare("method")
def dense_dim(self: Tensor) -> int:
    """The number of dimensions that are not indexed."""
    return self.ndim - tensor_sparse_dim(self)


@declare("method")
def sparse_mask(self: Tensor, mask: Tensor) -> Tensor:
    """This tensor's values at the indices of the sparse tensor `mask`."""
    if self._shape != mask._shape:
        raise RuntimeError(f"sparse_mask: shapes {list(self.shape)} and {list(mask.shape)} differ")
    _parts("sparse_mask", mask)
    positions = indices(coalesce(to_sparse(mask.detach())))
    masked = table._sparse_coo(positions, table._entries(self, positions), self._shape, True)
    return to_sparse(masked, layout=mask.layout)


@declare("function")
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The same as `mm`, which takes a sparse matrix on either side."""
    return mm(input, mat2)
