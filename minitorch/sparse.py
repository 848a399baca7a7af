"""Ops whose gradient for a sparse operand is sparse too, with the operand's indices."""

from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare
from minitorch.ops.derivatives.sparse import with_masked_grad
from minitorch.ops.generated import functions as table
from minitorch.ops.products import added
from minitorch.ops.sparse import sparse_coo_tensor

__all__ = ["FloatTensor", "addmm", "mm", "sum"]


def FloatTensor(indices: Tensor, values: Tensor, size: Sequence[int] | None = None) -> Tensor:
    """The old spelling of `sparse_coo_tensor`."""
    return sparse_coo_tensor(indices, values, size, dtype=dtypes.float32)


@declare("function")
def mm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """The dense product of a sparse matrix and a dense one."""
    if mat1.is_sparse and not mat2.is_sparse and mat1.ndim == mat2.ndim == 2:
        return table._sparse_mm(mat1, mat2)
    return mat1.mm(mat2)


@declare("function")
def addmm(mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta * mat + alpha * mm(mat1, mat2)"""
    return added("sparse.addmm", mat, mm(mat1, mat2), beta, alpha)


@declare("function")
def sum(
    input: Tensor, dim: int | Sequence[int] | None = None, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum over `dim`, which is dense if no sparse dimension remains."""
    return with_masked_grad(input).sum(dim, dtype=dtype)
