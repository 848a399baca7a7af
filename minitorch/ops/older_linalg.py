"""The top-level functions that came before `linalg`'s, with their own arguments and results."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops import orthogonal, solving, spectra
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare

__all__ = ["cholesky", "lu", "lu_solve", "pinverse", "qr", "svd", "triangular_solve"]

_SVD = named_results("svd", ("U", "S", "V"))
_Solution = named_results("triangular_solve", ("solution", "cloned_coefficient"))


@declare("function, method, out")
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`"""
    return solving.cholesky(input, upper=upper)


@declare("function, method, out")
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """The packed factors and the pivots of `linalg.lu_factor_ex`, and with `get_infos` its info."""
    return solving.lu_factor_ex(A, pivot=pivot)[: 3 if get_infos else 2]


@declare("function, method, out")
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return solving.lu_solve(LU_data, LU_pivots, input)


@declare("function, method, out")
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a smaller tolerance by default."""
    return spectra.pinv(input, rcond)


@declare("function, method, out")
def qr(input: Tensor, some: bool = True) -> Any:
    """`linalg.qr` in the mode "reduced", or without `some` in the mode "complete"."""
    return orthogonal.qr(input, "reduced" if some else "complete")


@declare("function, method, out")
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    """U, S and V of `linalg.svd`, where V is Vh.mH. Without `some`, U and V are square.

    Without `compute_uv` they are square and hold zeros.
    """
    if compute_uv:
        U, S, Vh = spectra.svd(input, full_matrices=not some)
        return _SVD(U, S, Vh.mH)
    S = spectra.svdvals(input)
    U, V = (input.new_zeros(*input._shape[:-2], side, side) for side in input._shape[-2:])
    return _SVD(U, S, V)


@declare("function, method, out")
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Any:
    """`linalg.solve_triangular` of A or its transpose for `input`, and a broadcast copy of A."""
    X = solving.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return _Solution(X, A.expand(X._shape[:-2] + A._shape[-2:]).clone())
