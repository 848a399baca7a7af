"""Linear systems, determinants and Cholesky factors of square matrices."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare
from minitorch.ops.gamma import igamma, igammac, mvlgamma, polygamma
from minitorch.ops.generated import functions as table

__all__ = ["det", "igamma", "igammac", "inverse", "logdet", "mvlgamma", "polygamma", "slogdet"]

_SignedLog = named_results("slogdet", ("sign", "logabsdet"))


def _square(op: str, A: Tensor) -> Tensor:
    if A.ndim < 2 or A.shape[-1] != A.shape[-2] or not A.is_floating_point() or A.itemsize < 4:
        raise RuntimeError(
            f"{op} needs square matrices of float32 or float64, not {A.dtype} {list(A.shape)}"
        )
    return A


@declare("function, out")
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X of A X = B, or of X A = B if not `left`. B holds vectors or matrices."""
    if A.dtype is not B.dtype:
        raise RuntimeError(f"linalg.solve: A is {A.dtype} but B is {B.dtype}. Convert one.")
    _square("linalg.solve", A)
    if not left:
        return table._solve(A.mT, B.mT).mT
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return table._solve(A, B.unsqueeze(-1)).squeeze(-1)
    return table._solve(A, B)


@declare("function, method, out")
def inverse(input: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return table._inverse(_square("linalg.inv", input))


@declare("function, out")
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ L.mT == A, or with `upper` its transpose."""
    _square("linalg.cholesky", A)
    return table._cholesky(A.mT).mT if upper else table._cholesky(A)


@declare("function, method, out")
def slogdet(input: Tensor) -> Any:
    """The sign of each determinant, and the logarithm of its size."""
    logarithm, sign = table._slogdet(_square("slogdet", input))
    return _SignedLog(sign, logarithm)


@declare("function, method, out")
def det(input: Tensor) -> Tensor:
    """The determinant of each matrix. Its gradient at a singular one raises."""
    return table._det(_square("det", input))


@declare("function, method, out")
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN for a negative one."""
    sign, logarithm = slogdet(input)
    return sign.log() + logarithm
