"""Norms and factorisations of vectors and matrices."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.kernels.strided.matrices import LinAlgError
from minitorch.ops import matmul
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.norms import matrix_norm, vector_norm
from minitorch.ops.solving import cholesky, det, slogdet, solve
from minitorch.ops.solving import inverse as inv

__all__ = [
    "LinAlgError", "cholesky", "det", "inv", "matmul", "matrix_norm", "norm", "qr", "slogdet",
    "solve", "svdvals", "vector_norm",
]  # fmt: skip

_Factors = named_results("linalg_qr", ("Q", "R"))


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


def _require_matrices(op: str, A: Tensor) -> None:
    if A.ndim < 2 or not A.is_floating_point():
        raise RuntimeError(f"{op} needs floating-point matrices, not {A.dtype} {list(A.shape)}")


@declare("function, out")
def qr(A: Tensor, mode: str = "reduced") -> Any:
    """Q with orthonormal columns and upper triangular R, whose product is A. It has no gradient."""
    _require_matrices("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = table._qr(A, mode == "complete")
    return _Factors(A.new_empty(0) if mode == "r" else q, r)


@declare("function, out")
def svdvals(A: Tensor) -> Tensor:
    """The singular values, from the largest down."""
    _require_matrices("linalg.svdvals", A)
    return table._singular_values(A)[0]
