"""Linear algebra. A matrix is the last two dimensions of a tensor, and those before are a batch."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.kernels.strided.matrices import LinAlgError
from minitorch.ops import arguments, cat, matmul, products
from minitorch.ops.declaration import declare
from minitorch.ops.norms import matrix_norm, vector_norm
from minitorch.ops.orthogonal import householder_product, qr
from minitorch.ops.powers import matrix_exp, matrix_power, multi_dot
from minitorch.ops.precision import widened
from minitorch.ops.solving import (
    cholesky,
    cholesky_ex,
    det,
    inv_ex,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    slogdet,
    solve,
    solve_ex,
    solve_triangular,
    tensorinv,
    tensorsolve,
)
from minitorch.ops.solving import inverse as inv
from minitorch.ops.spectra import (
    cond,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    lstsq,
    matrix_rank,
    pinv,
    svd,
    svdvals,
)
from minitorch.planning import autocast

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh",
    "eigvals", "eigvalsh", "householder_product", "inv", "inv_ex", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power",
    "matrix_rank", "multi_dot", "norm", "pinv", "qr", "slogdet", "solve", "solve_ex",
    "solve_triangular", "svd", "svdvals", "tensorinv", "tensorsolve", "vander", "vecdot",
    "vector_norm",
]  # fmt: skip


@declare("function, out")
def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """A vector norm over one dimension or a matrix norm over two; by default, the 2-norm."""
    count = A.ndim if dim is None else len(dim) if isinstance(dim, list | tuple) else 1
    if count not in (1, 2) and (ord is not None or dim is not None):
        raise RuntimeError(f"linalg.norm takes 1 or 2 dimensions, not {count}. Use vector_norm.")
    if ord is None or (count == 1 and not isinstance(ord, str)):
        return vector_norm(A, 2 if ord is None else ord, dim, keepdim, dtype=dtype)
    return matrix_norm(A, ord, (0, 1) if dim is None else dim, keepdim, dtype=dtype)


@declare("function, out")
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of 3-vectors along `dim`."""
    return products.cross(input, other, dim)


@declare("function")
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of the diagonal of each matrix."""
    return arguments.tensor("linalg.diagonal", "A", A).diagonal(offset, dim1, dim2)


@declare("function, out")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The sum of conj(x) * y over `dim`, after broadcasting."""
    x, y = autocast.lower(x, y)
    if x.dtype is not y.dtype or not x.dtype.is_inexact:
        raise RuntimeError(
            f"linalg.vecdot needs one floating-point or complex dtype, not {x.dtype} and {y.dtype}"
        )
    return (widened(x).conj() * widened(y)).sum(dim).to(x.dtype)


@declare("function, out")
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The powers 0 to N - 1 of each element, from (*, n) to (*, n, N). N is n by default."""
    x = x if x.ndim else x.unsqueeze(0)
    count = x._shape[-1] if N is None else arguments.integer("linalg.vander", "N", N)
    if count < 2:
        raise RuntimeError(f"linalg.vander: N must be at least 2, not {count}")
    powers = x.unsqueeze(-1).expand(*x._shape, count - 1).cumprod(-1)
    return cat([powers.new_ones(*x._shape, 1), powers], -1)
