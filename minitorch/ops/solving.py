"""Linear systems, triangular factors and determinants."""

import math
from collections.abc import Callable
from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.binding import named_results
from minitorch.ops.creation import arange, eye
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.matrix_arguments import (
    common_batch,
    holds_vectors,
    matrices,
    operand_for,
    require_shape,
    square,
)

__all__ = ["cholesky_inverse", "cholesky_solve", "det", "inverse", "logdet", "lu_unpack", "slogdet"]

_SignedLog = named_results("slogdet", ("sign", "logabsdet"))
_Solution = named_results("linalg_solve_ex", ("result", "info"))
_Inverse = named_results("linalg_inv_ex", ("inverse", "info"))
_Cholesky = named_results("linalg_cholesky_ex", ("L", "info"))
_PackedLU = named_results("linalg_lu_factor", ("LU", "pivots"))
_PackedLUAndInfo = named_results("linalg_lu_factor_ex", ("LU", "pivots", "info"))
_LU = named_results("linalg_lu", ("P", "L", "U"))


def _as_columns(A: Tensor, B: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """B with the batch of A, and the way back. The matrices that share one of A lie side by side.

    So each of A is factorised once, and its gradient is one product.
    """
    if A._shape[:-2] == B._shape[:-2]:
        return B, lambda X: X
    batch = common_batch("linalg", A, B)
    own = (1,) * (len(batch) + 2 - A.ndim) + A._shape[:-2]
    shared = [dim for dim, size in enumerate(batch) if size != own[dim]]
    last = list(range(-len(shared), 0))
    columns = B._shape[-1] * math.prod(batch[dim] for dim in shared)
    moved = B.expand(batch + B._shape[-2:]).movedim(shared, last)
    return (
        moved.reshape(*A._shape[:-1], columns),
        lambda X: X.reshape(moved._shape).movedim(last, shared).contiguous(),
    )


def _solve(op: str, A: Tensor, B: Tensor, left: bool, is_checked: bool) -> tuple[Tensor, Tensor]:
    A = square(op, A)
    if left and holds_vectors(A, B):
        X, info = _solve_matrices(op, A, B.unsqueeze(-1), True, is_checked)
        return X.squeeze(-1), info
    return _solve_matrices(op, A, B, left, is_checked)


def _solve_matrices(
    op: str, A: Tensor, B: Tensor, left: bool, is_checked: bool
) -> tuple[Tensor, Tensor]:
    B = operand_for(op, A, B, left)
    columns, restored = _as_columns(A, B if left else B.mT)
    X, info = table._solve(A if left else A.mT, columns, op if is_checked else "")
    return restored(X) if left else restored(X).mT.contiguous(), info


@declare("function, out")
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X of A X = B, or of X A = B if not `left`.

    A is (*, n, n). B is (*, n, k), or holds vectors: (n,) or (*, n). X is shaped like B.
    """
    return _solve("linalg.solve", A, B, left, is_checked=True)[0]


@declare("function, out")
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    """`solve`, and in place of an error an `info` that is positive for each singular matrix."""
    return _Solution(*_solve("linalg.solve_ex", A, B, left, check_errors))


@declare("function, out")
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve` for matrices B and one triangle of A. With `unitriangular`, its diagonal counts as 1.

    A zero on the diagonal gives infinities, and no error.
    """
    op = "linalg.solve_triangular"
    A = square(op, A)
    B = operand_for(op, A, B, left)
    if not left:
        X = solve_triangular(A.mT, B.mT, upper=not upper, unitriangular=unitriangular)
        return X.mT.contiguous()
    columns, restored = _as_columns(A, B)
    return restored(table._solve_triangular(A, columns, bool(upper), bool(unitriangular)))


@declare("function, method, out")
def inverse(input: Tensor) -> Tensor:
    """The inverse of each matrix of (*, n, n). To apply one, `solve` is more accurate."""
    return table._inverse(square("linalg.inv", input), "linalg.inv")[0]


@declare("function, out")
def inv_ex(A: Tensor, *, check_errors: bool = False) -> Any:
    """`inv`, and in place of an error an `info` that is positive for each singular matrix."""
    op = "linalg.inv_ex"
    return _Inverse(*table._inverse(square(op, A), op if check_errors else ""))


@declare("function, out")
def tensorsolve(A: Tensor, B: Tensor, dims: Any = None) -> Tensor:
    """The X of tensordot(A, X, X.ndim) == B, once the `dims` of A have moved to its end."""
    if dims is not None:
        A = A.movedim(list(dims), list(range(-len(dims), 0)))
    shape, size = A._shape[B.ndim :], B.numel()
    if not math.prod(A._shape[: B.ndim]) == math.prod(shape) == size:
        raise RuntimeError(
            f"linalg.tensorsolve: A {list(A._shape)} must split into two parts that each have as "
            f"many elements as B {list(B._shape)}"
        )
    return solve(A.reshape(size, size), B.reshape(size)).reshape(shape)


@declare("function, out")
def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    """The inverse of A as a matrix whose rows are its first `ind` dimensions. Those come last."""
    rows, columns = A._shape[:ind], A._shape[ind:]
    if ind < 1 or (size := math.prod(rows)) != math.prod(columns):
        raise RuntimeError(
            f"linalg.tensorinv: ind={ind} must be positive, and split {list(A._shape)} into two "
            "parts with as many elements"
        )
    return inverse(A.reshape(size, size)).reshape(columns + rows)


# ---- Cholesky factors ----


def _cholesky(op: str, A: Tensor, upper: bool, is_checked: bool) -> tuple[Tensor, Tensor]:
    factor, info = table._cholesky(square(op, A), bool(upper), op if is_checked else "")
    return factor.mH if upper else factor, info


@declare("function, out")
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ L.mH == A, or with `upper` L.mH. Both are (*, n, n).

    A must be positive definite. Only that triangle of it is read.
    """
    return _cholesky("linalg.cholesky", A, upper, is_checked=True)[0]


@declare("function, out")
def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    """`cholesky`, and in place of an error an `info`: 0, or the order of the minor that failed."""
    return _Cholesky(*_cholesky("linalg.cholesky_ex", A, upper, check_errors))


@declare("function, method, out")
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The X of A X = `input`, which is (*, n, k), where `input2` is the Cholesky factor of A."""
    factor = square("cholesky_solve", input2)
    columns, restored = _as_columns(factor, operand_for("cholesky_solve", factor, input))
    return restored(table._cholesky_solve(factor.mH if upper else factor, columns))


@declare("function, method, out")
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of each matrix of (*, n, n), from its Cholesky factor."""
    factor = square("cholesky_inverse", input)
    identity = eye(factor._shape[-1], dtype=factor.dtype, device=factor.device)
    return table._cholesky_solve(factor.mH if upper else factor, identity, "cholesky_inverse")


# ---- LU factors ----


def _lu(op: str, A: Tensor, pivot: bool, is_checked: bool) -> tuple[Tensor, Tensor, Tensor]:
    if not pivot:
        raise NotImplementedError(f"{op}: there is no LU without pivoting. Leave pivot=True.")
    return table._lu(matrices(op, A), op if is_checked else "")


def _row_order(op: str, LU: Tensor, pivots: Tensor) -> Tensor:
    """For each row of L @ U, the row of the matrix that it is, as a column."""
    shape = (*LU._shape[:-2], min(LU._shape[-2:]))
    if pivots.dtype is not dtypes.int32 or pivots._shape != shape:
        raise RuntimeError(
            f"{op}: the pivots must be int32 {list(shape)}, as linalg.lu_factor gives them, not "
            f"{pivots.dtype} {list(pivots._shape)}"
        )
    return table._row_order(pivots.unsqueeze(-1), LU._shape[-2])


@declare("function, out")
def lu_factor(A: Tensor, *, pivot: bool = True) -> Any:
    """The factors of `lu` packed into one matrix, and the row that each step swapped in, from 1.

    They are (*, m, n) and (*, min(m, n)), and are meant for `lu_solve`.
    """
    return _PackedLU(*_lu("linalg.lu_factor", A, pivot, is_checked=True)[:2])


@declare("function, out")
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    """`lu_factor`, and in place of an error an `info` that is positive for each singular matrix."""
    return _PackedLUAndInfo(*_lu("linalg.lu_factor_ex", A, pivot, check_errors))


@declare("function, out")
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    """The P, L and U of `linalg.lu`, from `linalg.lu_factor`. What is not unpacked is empty."""
    require_shape("lu_unpack", LU_data, is_square=False)
    rows, side = LU_data._shape[-2], min(LU_data._shape[-2:])
    P, L, U = (LU_data.new_empty(0) for _ in range(3))
    if unpack_pivots:
        order = _row_order("lu_unpack", LU_data, LU_pivots)
        P = (arange(rows, device=order.device).unsqueeze(1) == order.mT).to(LU_data.dtype)
    if unpack_data:
        ones = eye(rows, side, dtype=LU_data.dtype, device=LU_data.device)
        L, U = LU_data[..., :side].tril(-1) + ones, LU_data[..., :side, :].triu()
    return _LU(P, L, U)


@declare("function, out")
def lu(A: Tensor, *, pivot: bool = True) -> Any:
    """A permutation P, a lower triangle L with ones on its diagonal, and an upper triangle U.

    P @ L @ U == A. For (*, m, n) they are (*, m, m), (*, m, k) and (*, k, n), with k = min(m, n).
    """
    return lu_unpack(*_lu("linalg.lu", A, pivot, is_checked=False)[:2])


@declare("function, out")
def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve` for matrices B, from the `lu_factor` of A. With `adjoint`, A.mH stands for A."""
    op = "linalg.lu_solve"
    LU = square(op, LU)
    B = operand_for(op, LU, B, left)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).mH.contiguous()
    X, restored = _as_columns(LU, B)
    order = _row_order(op, LU, pivots)
    if adjoint:
        X = table._solve_triangular(LU.mH, table._solve_triangular(LU.mH, X, False), True, True)
        return restored(X.gather(-2, order.argsort(-2).expand(X._shape)))
    X = table._solve_triangular(LU, X.gather(-2, order.expand(X._shape)), False, True)
    return restored(table._solve_triangular(LU, X, True))


# ---- Determinants ----


@declare("function, method, out")
def det(input: Tensor) -> Tensor:
    """The determinant of each matrix, from (*, n, n) to (*)."""
    return table._det(square("det", input))


@declare("function, method, out")
def slogdet(input: Tensor) -> Any:
    """The sign of each determinant, and the logarithm of its size, from (*, n, n) to (*)."""
    return _SignedLog(*table._slogdet(square("slogdet", input)))


@declare("function, method, out")
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN for a negative one."""
    sign, logarithm = table._slogdet(square("logdet", input))
    return (sign if sign.is_complex() else sign.detach()).log() + logarithm
