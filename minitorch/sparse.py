"""Ops whose gradient for a sparse operand is sparse too, with the operand's indices."""

from collections.abc import Sequence
from typing import Any

from minitorch.core import dtypes, shapes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.derivatives.sparse import with_masked_grad
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import widened_float
from minitorch.ops.products import added
from minitorch.ops.sparse import sparse_coo_tensor

__all__ = ["FloatTensor", "addmm", "log_softmax", "mm", "sampled_addmm", "softmax", "sum"]


def FloatTensor(indices: Tensor, values: Tensor, size: Sequence[int] | None = None) -> Tensor:
    """The old spelling of `sparse_coo_tensor`."""
    return sparse_coo_tensor(indices, values, size, dtype=dtypes.float32)


def _entries(op: str, input: Tensor, sparse_dim: int | None = None) -> tuple[Tensor, Tensor]:
    """The indices, and the values with history. Only a compressed matrix's may repeat."""
    if not arguments.tensor(op, "input", input).layout.is_sparse:
        raise RuntimeError(f"{op} needs a sparse tensor, not {input.layout}. Use to_sparse().")
    if input.layout.compressed_dim is not None:
        return input._indices(), input.values()
    if sparse_dim not in (None, input.sparse_dim()):
        input = table._to_sparse(input, sparse_dim)
    entries = input.coalesce()
    return entries.indices(), entries.values()


def _reduced_product(mat1: Tensor, mat2: Tensor, reduce: str) -> Tensor:
    reductions = {"mean": "mean", "amax": "amax", "amin": "amin", "max": "amax", "min": "amin"}
    if reduce not in reductions:
        raise RuntimeError(f"sparse.mm: reduce must be sum, mean, amax or amin, not {reduce!r}")
    if mat1.ndim != 2 or mat2.ndim != 2 or mat1._shape[1] != len(mat2):
        raise RuntimeError(f"sparse.mm: cannot multiply {list(mat1.shape)} by {list(mat2.shape)}")
    (rows, columns), values = _entries("sparse.mm", mat1, 2)
    if reduce == "mean":
        return mm(mat1, mat2) / rows.bincount(minlength=len(mat1)).clamp(min=1).unsqueeze(1)
    terms = values.unsqueeze(1) * mat2[columns]
    result = terms.new_zeros(len(mat1), mat2._shape[1])
    return result.index_reduce(0, rows, terms, reductions[reduce], include_self=False)


@declare("function")
def mm(mat1: Tensor, mat2: Tensor, reduce: str = "sum") -> Tensor:
    """The product of a sparse matrix (n, k) and a matrix (k, m). It is sparse if both are.

    With a `reduce` of "mean", "amax" or "amin", that takes the place of the sum over the entries of
    a row, as when a node gathers its neighbours' features. A row without entries gives zeros.
    """
    if reduce != "sum":
        return _reduced_product(mat1, mat2, reduce)
    if not (mat1.layout.is_sparse and mat1.ndim == mat2.ndim == 2):
        return mat1.mm(mat2)
    product = table._sparse_mm(mat1, mat2)
    if mat2.layout.is_sparse and product.requires_grad:  # so that its gradient is sparse
        return with_masked_grad(product).to_sparse(layout=mat1.layout)
    return product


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


@declare("function")
def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2), only where the sparse matrix `input` has entries."""
    op = "sparse.sampled_addmm"
    if input.ndim != 2 or (*mat1._shape, *mat2._shape) != (
        len(input), len(mat2), len(mat2), input._shape[1]
    ):  # fmt: skip
        raise RuntimeError(
            f"{op}: {list(mat1.shape)} times {list(mat2.shape)} does not give {list(input.shape)}"
        )
    indices, values = _entries(op, input, 2)
    sums = added(op, values, (mat1[indices[0]] * mat2.T[indices[1]]).sum(1), beta, alpha)
    return table._sparse_coo(indices, sums, input._shape, input.is_coalesced()).to_sparse(
        layout=input.layout
    )


def _log_shares(op: str, input: Tensor, dim: int, dtype: Any) -> tuple[Tensor, Tensor]:
    indices, values = _entries(op, input.to_sparse() if input.layout.is_sparse else input)
    dim, values = input._existing_dim(op, dim), widened_float(op, values.to(dtype))
    if dim >= len(indices):
        return indices, values.log_softmax(dim - len(indices) + 1)
    steps = list(shapes.dense_strides(input._shape[: len(indices)]))
    steps[dim] = 0
    lines, line = (indices * indices.new_tensor(steps)[:, None]).sum(0).unique(return_inverse=True)
    zeros = values.new_zeros(len(lines), *values._shape[1:])
    shifted = (
        values - zeros.index_reduce(0, line, values.detach(), "amax", include_self=False)[line]
    )
    return indices, shifted - zeros.index_add(0, line, shifted.exp()).log()[line]


@declare("function")
def softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Softmax over the entries along `dim`. Absent ones count as -inf, and stay absent."""
    indices, logs = _log_shares("sparse.softmax", input, dim, dtype)
    return table._sparse_coo(indices, logs.exp().to(dtype or input.dtype), input._shape, True)


@declare("function")
def log_softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, at the entries."""
    indices, logs = _log_shares("sparse.log_softmax", input, dim, dtype)
    return table._sparse_coo(indices, logs.to(dtype or input.dtype), input._shape, True)
