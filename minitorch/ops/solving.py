"""Linear systems, determinants and Cholesky factors of square matrices, by NumPy's LAPACK."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.autograd import Function
from minitorch.core.tensor import Tensor
from minitorch.ops.binding import method, named_results
from minitorch.ops.exchange import tensor
from minitorch.ops.forms import composed

__all__ = ["det", "inverse", "logdet", "slogdet"]

_SignedLog = named_results("slogdet", ("sign", "logabsdet"))


class LinAlgError(RuntimeError):
    """A matrix is singular, or is not positive definite."""


def _lapack(op: str, routine: Callable[..., Any], A: Tensor, *others: Tensor) -> Tensor:
    if A.ndim < 2 or A.shape[-1] != A.shape[-2] or not A.is_floating_point() or A.itemsize < 4:
        raise RuntimeError(
            f"{op} needs square matrices of float32 or float64, not {A.dtype} {list(A.shape)}"
        )
    try:
        with np.errstate(all="ignore"):
            return tensor(routine(*(x.detach().to_dense().numpy() for x in (A, *others))))
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"{op}: {error}. Adding a little to the diagonal may help.") from None
    except ValueError:
        shapes = " and ".join(str(list(x.shape)) for x in (A, *others))
        raise RuntimeError(f"{op}: the shapes {shapes} do not fit together") from None


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, op: str, A: Tensor, B: Tensor) -> Tensor:
        solution = _lapack(op, np.linalg.solve, A, B)
        ctx.save_for_backward(A, solution)
        return solution

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        A, solution = ctx.saved_tensors
        grad_B = _Solve.apply("linalg.solve", A.mT, grad)
        return None, -grad_B @ solution.mT, grad_B


class _LogAbsDet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        ctx.save_for_backward(A)
        return _lapack("slogdet", lambda a: np.linalg.slogdet(a)[1], A)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad[..., None, None] * inverse(*ctx.saved_tensors).mT


class _Cholesky(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        factor = _lapack("linalg.cholesky", np.linalg.cholesky, A)
        ctx.save_for_backward(factor)
        return factor

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (factor,) = ctx.saved_tensors
        lower, undo = (factor.mT @ grad).tril(), inverse(factor)
        return undo.mT @ ((lower + lower.tril(-1).mT) / 2) @ undo


@composed
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X of A X = B, or of X A = B if not `left`. B holds vectors or matrices."""
    if A.dtype is not B.dtype:
        raise RuntimeError(f"linalg.solve: A is {A.dtype} but B is {B.dtype}. Convert one.")
    if not left:
        return _Solve.apply("linalg.solve", A.mT, B.mT).mT
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _Solve.apply("linalg.solve", A, B.unsqueeze(-1)).squeeze(-1)
    return _Solve.apply("linalg.solve", A, B)


@method
@composed
def inverse(input: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return _Solve.apply("linalg.inv", input, input.new_ones(input.shape[-1:] or 1).diag())


@composed
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ L.mT == A, or with `upper` its transpose."""
    return _Cholesky.apply(A.mT).mT if upper else _Cholesky.apply(A)


@method
@composed
def slogdet(input: Tensor) -> Any:
    """The sign of each determinant, and the logarithm of its size."""
    sign = _lapack("slogdet", lambda a: np.linalg.slogdet(a)[0], input)
    return _SignedLog(sign, _LogAbsDet.apply(input))


@method
@composed
def det(input: Tensor) -> Tensor:
    """The determinant of each matrix. Its gradient at a singular one raises."""
    if not input.requires_grad:
        return _lapack("det", np.linalg.det, input)  # rounds less than going through a logarithm
    sign, logarithm = slogdet(input)
    return sign * logarithm.exp()


@method
@composed
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN for a negative one."""
    sign, logarithm = slogdet(input)
    return sign.log() + logarithm
