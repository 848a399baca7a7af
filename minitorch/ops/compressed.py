"""CSR and CSC matrices: sparse matrices whose entries are grouped by row, or by column."""

from collections.abc import Sequence
from typing import Any

from minitorch.core import dtypes, layouts
from minitorch.core.layouts import sparse_csc, sparse_csr
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import arange
from minitorch.ops.declaration import attribute, declare
from minitorch.ops.exchange import as_tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import stack
from minitorch.ops.sparse import sparse_coo_tensor, to_sparse

__all__ = ["sparse_compressed_tensor", "sparse_csc_tensor", "sparse_csr_tensor"]


def _vector(op: str, indices: Any) -> Tensor:
    indices = as_tensor(indices, dtypes.int64, getattr(indices, "device", "cpu")).to_dense()
    if indices.ndim != 1:
        kind = NotImplementedError if indices.ndim else RuntimeError
        raise kind(
            f"{op}: the indices must be vectors, not {list(indices.shape)}. "
            "For a batch of matrices, use sparse_coo_tensor."
        )
    return indices


@declare("function")
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    layout: layouts.layout,
    dtype: dtypes.dtype | None = None,
    device: Any = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """`sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says."""
    op, dim = f"{layout.name}_tensor", layout.compressed_dim
    if dim is None:
        raise RuntimeError(f"sparse_compressed_tensor makes CSR and CSC matrices, not {layout}")
    starts, others = _vector(op, compressed_indices), _vector(op, plain_indices)
    values = values if isinstance(values, Tensor) else as_tensor(values, dtype, device)
    ends = starts[:1].tolist() + starts[-1:].tolist()
    if ends != [0, len(others)] or (starts.diff() < 0).any():
        raise RuntimeError(
            f"{op}: the compressed indices must rise from 0 to the number of entries, "
            f"{len(others)}, but are {starts}"
        )
    if size is None:
        sides = [len(starts) - 1, int(others.max()) + 1 if len(others) else 0]
        size = [sides[dim], sides[1 - dim], *values.shape[1:]]
    size = arguments.size(op, (size,))
    if len(size) < 2 or size[dim] != len(starts) - 1:
        raise RuntimeError(f"{op}: size {size} does not suit {len(starts)} compressed indices")
    pair = [starts.diff().repeat_interleave(), others]
    rows, columns = pair[dim], pair[1 - dim]
    matrix = sparse_coo_tensor(
        stack([rows, columns]),
        values,
        size,
        dtype=dtype,
        device=device,
        is_coalesced=bool(((rows * size[1] + columns).diff() > 0).all()),
    )._set_layout(layout)
    return matrix.requires_grad_() if requires_grad else matrix


@declare("function")
def sparse_csr_tensor(
    crow_indices: Any, col_indices: Any, values: Any, size: Any = None, **options: Any
) -> Tensor:
    """A sparse matrix in which row i has the entries from crow_indices[i] to crow_indices[i + 1].

    Each entry has a column and a value. The options are those of `sparse_coo_tensor`.
    """
    options = {"layout": sparse_csr} | options
    return sparse_compressed_tensor(crow_indices, col_indices, values, size, **options)


@declare("function")
def sparse_csc_tensor(
    ccol_indices: Any, row_indices: Any, values: Any, size: Any = None, **options: Any
) -> Tensor:
    """`sparse_csr_tensor`, with the parts of rows and columns swapped."""
    options = {"layout": sparse_csc} | options
    return sparse_compressed_tensor(ccol_indices, row_indices, values, size, **options)


@declare("method")
def to_sparse_csr(self: Tensor, dense_dim: int | None = None) -> Tensor:
    """The matrix with its entries grouped by row. Each entry may hold `dense_dim` dimensions."""
    return to_sparse(self, layout=sparse_csr, dense_dim=dense_dim)


@declare("method")
def to_sparse_csc(self: Tensor, dense_dim: int | None = None) -> Tensor:
    """The matrix with its entries grouped by column. Each entry may hold `dense_dim` dimensions."""
    return to_sparse(self, layout=sparse_csc, dense_dim=dense_dim)


@attribute()
def is_sparse_csr(self: Tensor) -> bool:
    """Whether the layout is CSR."""
    return self.layout is sparse_csr


def _positions(op: str, self: Tensor, layout: layouts.layout, dim: int) -> Tensor:
    if self.layout is not layout:
        raise RuntimeError(
            f"{op} needs layout {layout}, not {self.layout}. Use to_{layout.name}()."
        )
    return self._indices()[dim]


def _starts(op: str, self: Tensor, layout: layouts.layout, dim: int) -> Tensor:
    lines = _positions(op, self, layout, dim)
    return table._searchsorted(lines, arange(self._shape[dim] + 1, device=self.device), False)


@declare("method")
def crow_indices(self: Tensor) -> Tensor:
    """Where each row of a CSR matrix starts among the entries, and then their number."""
    return _starts("crow_indices", self, sparse_csr, 0)


@declare("method")
def col_indices(self: Tensor) -> Tensor:
    """The column of each entry of a CSR matrix."""
    return _positions("col_indices", self, sparse_csr, 1)


@declare("method")
def ccol_indices(self: Tensor) -> Tensor:
    """Where each column of a CSC matrix starts among the entries, and then their number."""
    return _starts("ccol_indices", self, sparse_csc, 1)


@declare("method")
def row_indices(self: Tensor) -> Tensor:
    """The row of each entry of a CSC matrix."""
    return _positions("row_indices", self, sparse_csc, 0)


def parts_of(matrix: Tensor) -> dict[str, Tensor]:
    """The arguments that would build it again, by name."""
    is_csr = matrix.layout is sparse_csr
    getters = (crow_indices, col_indices) if is_csr else (ccol_indices, row_indices)
    return {getter.__name__: getter(matrix) for getter in getters} | {"values": matrix._values()}
