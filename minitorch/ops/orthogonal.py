"""QR factors, Householder reflections, and low-rank approximations that are built on them."""

from typing import Any

from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.binding import named_results
from minitorch.ops.creation import eye
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.matrix_arguments import matrices, operand_for
from minitorch.ops.random import randn
from minitorch.planning import autocast

__all__ = ["geqrf", "orgqr", "ormqr", "pca_lowrank", "svd_lowrank"]

_Factors = named_results("linalg_qr", ("Q", "R"))
_Reflectors = named_results("geqrf", ("a", "tau"))


@declare("function, out")
def qr(A: Tensor, mode: str = "reduced") -> Any:
    """Q with orthonormal columns and upper triangular R, whose product is A.

    For (*, m, n) they are (*, m, k) and (*, k, n). k is min(m, n), or m in the mode "complete".
    The mode "r" leaves Q empty. The gradient needs the first k columns to be independent.
    """
    A = matrices("linalg.qr", A, takes_half=True)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = table._qr(A, mode == "complete")
    return _Factors(A.new_empty(0) if mode == "r" else q, r)


@declare("function, method, out")
def geqrf(input: Tensor) -> Any:
    """The QR factors in LAPACK's form, without a gradient.

    `a` holds R, and below its diagonal the vectors of the reflections that make Q. `tau` holds
    their scales.
    """
    return _Reflectors(*table._reflectors(matrices("geqrf", input)))


def _checked_reflectors(op: str, A: Tensor, tau: Tensor) -> tuple[Tensor, Tensor]:
    A, (tau,) = matrices(op, A), autocast.float32(tau)
    fits = tau.ndim and tau._shape[:-1] == A._shape[:-2] and tau._shape[-1] <= min(A._shape[-2:])
    if not fits or tau.dtype is not A.dtype:
        raise RuntimeError(
            f"{op}: tau needs the dtype and the batch of {A.dtype} {list(A._shape)}, and at most a "
            f"scale for each column, but is {tau.dtype} {list(tau._shape)}"
        )
    return A, tau


@autocast.exempt
def _reflected(A: Tensor, tau: Tensor, X: Tensor, adjoint: bool = False) -> Tensor:
    """Q @ X or Q.mH @ X. All the reflections at once are I - V T V.mH, with a triangular T."""
    rows, count = A._shape[-2], tau._shape[-1]
    V = A[..., :count].tril(-1) + eye(rows, count, dtype=A.dtype, device=A.device)
    scales = (tau.conj() if adjoint else tau).unsqueeze(-1)
    return X - V @ table._solve_triangular(
        scales * (V.mH @ V), scales * (V.mH @ X), not adjoint, True
    )


@declare("function, out")
def householder_product(A: Tensor, tau: Tensor) -> Tensor:
    """The first n columns of the product of reflections that `geqrf` gives for (*, m, n)."""
    op = "linalg.householder_product"
    A, tau = _checked_reflectors(op, A, tau)
    if A._shape[-2] < A._shape[-1]:
        raise RuntimeError(f"{op}: {list(A._shape)} must have at least as many rows as columns")
    return _reflected(A, tau, eye(*A._shape[-2:], dtype=A.dtype, device=A.device))


@declare("function, method, out")
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """`linalg.householder_product`, under LAPACK's name."""
    return householder_product(input, input2)


@declare("function, method, out")
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Q @ input3, or input3 @ Q if not `left`, for the square Q of the two results of `geqrf`.

    With `transpose`, Q.mH stands for Q.
    """
    A, tau = _checked_reflectors("ormqr", input, input2)
    X = operand_for("ormqr", A if left else A.mT, input3, left)
    return _reflected(A, tau, X, transpose) if left else _reflected(A, tau, X.mH, not transpose).mH


@declare("function")
@autocast.exempt
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """U (*, m, q), S (*, q) and V (*, n, q), so that (U * S) @ V.mH is near A - M. A may be sparse.

    It follows `q` random directions through `niter` rounds of power iteration.
    """
    A = matrices("svd_lowrank", arguments.tensor("svd_lowrank", "A", A))
    M = None if M is None else M.expand(A._shape)
    if A._shape[-2] < A._shape[-1]:
        V, S, U = svd_lowrank(A.mH, q, niter, None if M is None else M.mH)
        return U, S, V

    def forth(X: Tensor) -> Tensor:
        return A @ X if M is None else A @ X - M @ X

    def back(X: Tensor) -> Tensor:
        return A.mH @ X if M is None else A.mH @ X - M.mH @ X

    basis = qr(forth(randn(A._shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device))).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(forth(qr(back(basis)).Q)).Q
    U, S, Vh = table._svd(back(basis).mH, False)
    return basis @ U, S, Vh.mH


@declare("function")
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples (*, m, n) less their mean. The columns of V are the main directions.

    S ** 2 / (m - 1) are the variances along them. `q` is at most 6 by default.
    """
    A = matrices("pca_lowrank", arguments.tensor("pca_lowrank", "A", A))
    most = min(A._shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or niter < 0:
        raise ValueError(f"pca_lowrank needs 0 <= q <= {most} and niter >= 0, not {q} and {niter}")
    if center and A.layout.is_sparse:
        return svd_lowrank(A, q, niter, (A.mT @ A.new_ones(len(A), 1, layout=strided)).mT / len(A))
    return svd_lowrank(A - A.mean(-2, keepdim=True) if center else A, q, niter)
