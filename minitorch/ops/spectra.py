"""Singular values and eigenvalues, and what follows from them."""

import math
from typing import Any

from minitorch.core import dtypes, shapes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.binding import named_results
from minitorch.ops.composites.linalg import are_significant
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.matrix_arguments import (
    holds_vectors,
    matrices,
    operand_for,
    square,
)
from minitorch.ops.norms import matrix_norm, vector_norm
from minitorch.planning import autocast

Tolerance = Tensor | float | None

_SVD = named_results("linalg_svd", ("U", "S", "Vh"))
_Eigh = named_results("linalg_eigh", ("eigenvalues", "eigenvectors"))
_Eig = named_results("linalg_eig", ("eigenvalues", "eigenvectors"))
_Fit = named_results("linalg_lstsq", ("solution", "residuals", "rank", "singular_values"))


def _check_driver(op: str, A: Tensor, driver: str | None) -> None:
    if driver is not None and not A.is_cuda:
        raise RuntimeError(f"{op}: a driver is for tensors on the GPU. Leave out {driver!r}.")


@declare("function, out")
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """U and Vh with orthonormal vectors, and falling values S, so that (U * S) @ Vh == A.

    For (*, m, n) they are (*, m, k), (*, k) and (*, k, n), with k = min(m, n). `full_matrices` adds
    vectors until U and Vh are square. The gradient through U and Vh needs values that differ.
    """
    _check_driver("linalg.svd", A, driver)
    return _SVD(*table._svd(matrices("linalg.svd", A), bool(full_matrices)))


@declare("function, out")
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values from the largest down: (*, min(m, n)) for (*, m, n)."""
    _check_driver("linalg.svdvals", A, driver)
    return table._svdvals(matrices("linalg.svdvals", A, takes_half=True))


def _in_lower_triangle(op: str, A: Tensor, UPLO: str) -> Tensor:
    if UPLO not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{op}: UPLO names a triangle, 'L' or 'U', and cannot be {UPLO!r}")
    return square(op, A) if UPLO in "Ll" else square(op, A).mH


@declare("function, out")
def eigh(A: Tensor, UPLO: str = "L") -> Any:
    """The rising eigenvalues (*, n) of Hermitian matrices, and orthonormal vectors as columns.

    Only the triangle `UPLO` is read. The gradient through the vectors needs values that differ.
    """
    return _Eigh(*table._eigh(_in_lower_triangle("linalg.eigh", A, UPLO)))


@declare("function, out")
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The rising eigenvalues (*, n) of Hermitian matrices, of which the triangle `UPLO` is read."""
    return table._eigvalsh(_in_lower_triangle("linalg.eigvalsh", A, UPLO))


@declare("function, out")
def eig(A: Tensor) -> Any:
    """The complex eigenvalues (*, n) of square matrices, and their vectors as columns of length 1.

    The gradient through the vectors needs values that differ.
    """
    return _Eig(*table._eig(square("linalg.eig", A)))


@declare("function, out")
def eigvals(A: Tensor) -> Tensor:
    """The complex eigenvalues (*, n) of square matrices, in no particular order."""
    return table._eigvals(square("linalg.eigvals", A))


def _tolerances(op: str, A: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """Each as a 1 x 1 matrix, or as a batch of them."""

    def converted(name: str, value: Tensor | float) -> Tensor:
        if not isinstance(value, Tensor):
            value = A.new_full((), arguments.real(op, name, value), dtype=dtypes.float64)
        if value.is_complex():
            raise RuntimeError(f"{op}: {name} must be real, not {value.dtype}")
        shapes.broadcast(op, A._shape[:-2], value._shape)
        return value.detach().to(A.device, dtypes.float64)[..., None, None]

    absolute = converted("atol", 0.0 if atol is None else atol)
    if rtol is not None:
        return absolute, converted("rtol", rtol)
    rounding = dtypes.finfo(A.dtype.to_real()).eps * max(A._shape[-2:])
    return absolute, (absolute <= 0).double() * rounding


def _older_spelling(op: str, name: str, old: Tolerance, *new: Tolerance) -> bool:
    if old is not None and any(tolerance is not None for tolerance in new):
        raise TypeError(f"{op}() takes either {name}, or atol and rtol")
    return old is not None


@declare("function, out")
def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The pseudo-inverse, from (*, m, n) to (*, n, m). `rcond` is another name for `rtol`.

    It drops the singular values that `matrix_rank` does not count.
    """
    op = "linalg.pinv"
    A = matrices(op, A, is_square=hermitian)
    rtol = rcond if _older_spelling(op, "rcond", rcond, atol, rtol) else rtol
    if not A.numel():  # the tolerances have nothing to apply to, nor to broadcast with
        atol = rtol = None
    return table._pinv(A, *_tolerances(op, A, atol, rtol), bool(hermitian))


@declare("function, out")
def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` times the largest: (*) for (*, m, n).

    `rtol` is max(m, n) times the dtype's eps by default, or 0 beside an `atol`. `tol` is `atol`.
    """
    op = "linalg.matrix_rank"
    A = matrices(op, A, is_square=hermitian).detach()
    if _older_spelling(op, "tol", tol, atol, rtol):
        atol, rtol = tol, 0.0
    values = table._eigvalsh(A) if hermitian else table._svdvals(A)
    return are_significant(values.unsqueeze(-1), *_tolerances(op, A, atol, rtol)).sum((-2, -1))


@autocast.exempt
def _residuals(A: Tensor, X: Tensor, B: Tensor) -> Tensor:
    return vector_norm(A @ X - B, dim=-2).square()


@declare("function, out")
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """The shortest X that minimises the norm of A X - B, with residuals, rank and singular values.

    A is (*, m, n), and B is (*, m, k) or (*, m). `rcond` is the `rtol` of `pinv`. The `driver` says
    which results are not empty: the rank for all but "gels", the singular values for "gelsd" and
    "gelss", and the squared residuals of tall matrices of full rank for all but "gelsy".
    """
    op, A = "linalg.lstsq", matrices("linalg.lstsq", A)
    driver = (driver or ("gels" if A.is_cuda else "gelsy")).lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"{op}: driver must be gels, gelsy, gelsd or gelss, not {driver!r}")
    are_vectors, (rows, columns) = holds_vectors(A, B), A._shape[-2:]
    B = operand_for(op, A, B.unsqueeze(-1) if are_vectors else B)
    if rcond is not None and rcond < 0:  # LAPACK's way to ask for the dtype's precision
        rcond = dtypes.finfo(A.dtype.to_real()).eps
    rtol = _tolerances(op, A, None, 0.0 if driver == "gels" else rcond)[1]
    X, rank, values = table._lstsq(A, B, rtol)
    has_residuals = driver != "gelsy" and rows > columns
    if has_residuals and driver != "gels" and not A.is_meta:
        has_residuals = bool((rank == columns).all())
    return _Fit(
        X.squeeze(-1) if are_vectors else X,
        _residuals(A, X, B) if has_residuals else values.new_empty(0),
        rank.new_empty(0) if driver == "gels" else rank,
        values if driver in ("gelsd", "gelss") else values.new_empty(0),
    )


@declare("function, out")
def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The norm of each matrix times that of its inverse. `p` is the `ord` of `matrix_norm`.

    By default it is the largest singular value over the smallest, and A need not be square.
    """
    op, uses_values = "linalg.cond", p in (None, 2, -2)
    A = matrices(op, A, is_square=not uses_values)
    if not uses_values:
        product = matrix_norm(A, p or 0) * matrix_norm(table._inverse(A)[0], p or 0)
        return product.nan_to_num(math.inf, math.inf)
    values = table._svdvals(A)
    if not values._shape[-1]:
        return values.sum(-1)
    largest, smallest = values[..., 0], values[..., -1]
    return smallest / largest if p == -2 else largest / smallest
