"""Checks the operands of `linalg`'s functions. Under autocast, those compute in float32."""

from minitorch.core import shapes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.planning import autocast


def require_shape(op: str, A: Tensor, is_square: bool = True) -> None:
    if A.ndim < 2 or (is_square and A._shape[-1] != A._shape[-2]):
        kind = "square matrices" if is_square else "matrices"
        raise RuntimeError(f"{op} needs {kind}, but got shape {list(A._shape)}")


def matrices(op: str, A: Tensor, is_square: bool = False, takes_half: bool = False) -> Tensor:
    require_shape(op, A, is_square)
    (A,) = autocast.float32(A)
    if not A.dtype.is_inexact or (A.itemsize < 4 and not takes_half):
        raise NotImplementedError(
            f"{op} needs float32, float64 or their complex dtypes, not {A.dtype}. Use .float()."
        )
    return A


def square(op: str, A: Tensor) -> Tensor:
    return matrices(op, A, is_square=True)


def operand_for(op: str, A: Tensor, B: Tensor, left: bool = True) -> Tensor:
    """The B of A X = B, or of X A = B if not `left`."""
    (B,) = autocast.float32(B)
    if A.dtype is not B.dtype:
        raise RuntimeError(f"{op}: the operands are {A.dtype} and {B.dtype}. Convert one.")
    dim = -2 if left else -1
    if B.ndim < 2 or A._shape[dim] != B._shape[dim]:
        raise RuntimeError(
            f"{op}: shapes {list(A._shape)} and {list(B._shape)} do not fit "
            f"{'A X = B' if left else 'X A = B'}. A vector must be a matrix of one column or row."
        )
    common_batch(op, A, B)
    return B


def common_batch(op: str, A: Tensor, B: Tensor) -> Shape:
    return shapes.broadcast(op, A._shape[:-2], B._shape[:-2])


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether B is one vector, or one for each matrix of A."""
    return B.ndim == 1 or B._shape == A._shape[:-1]
