"""Factorisations and linear systems. The ops that call them have checked their operands."""

from minitorch.core import dtypes, shapes
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like


def _batch(*operands: Spec) -> Shape:
    return shapes.broadcast("linalg", *[operand.shape[:-2] for operand in operands])


def _by_columns(self: Spec, rows: int, columns: int, dtype: dtypes.dtype | None = None) -> Spec:
    """Each column lies in one piece, as in PyTorch, so that scripts can `view` the transpose."""
    order = (*range(self.ndim - 2), self.ndim - 1, self.ndim - 2)
    return like(self, (*_batch(self), rows, columns), dtype, order)


def _diagonal(self: Spec, dtype: dtypes.dtype) -> Spec:
    return like(self, (*_batch(self), min(self.shape[-2:])), dtype)


def _info(*operands: Spec) -> Spec:
    return like(operands[0], _batch(*operands), dtypes.int32)


def same(self: Spec) -> Spec:
    return like(self)


def cholesky(self: Spec, upper: bool, caller: str) -> tuple[Spec, Spec]:
    return like(self), _info(self)


def inverse(self: Spec, caller: str) -> tuple[Spec, Spec]:
    return like(self), _info(self)


def lu(self: Spec, caller: str) -> tuple[Spec, Spec, Spec]:
    return like(self), _diagonal(self, dtypes.int32), _info(self)


def row_order(pivots: Spec, rows: int) -> Spec:
    return like(pivots, (*pivots.shape[:-2], rows, 1), dtypes.int64)


def solution(a: Spec, b: Spec, caller: str = "") -> Spec:
    return like(b, (*_batch(a, b), a.shape[-1], b.shape[-1]))


def solve(a: Spec, b: Spec, caller: str) -> tuple[Spec, Spec]:
    return solution(a, b), _info(a, b)


def solve_triangular(a: Spec, b: Spec, upper: bool, unit: bool, caller: str) -> Spec:
    return solution(a, b)


def det(self: Spec) -> Spec:
    return like(self, _batch(self))


def slogdet(self: Spec) -> tuple[Spec, Spec]:
    return det(self), like(self, _batch(self), self.dtype.to_real())


def qr(self: Spec, complete: bool) -> tuple[Spec, Spec]:
    *batch, rows, columns = self.shape
    inner = rows if complete else min(rows, columns)
    return like(self, (*batch, rows, inner)), like(self, (*batch, inner, columns))


def reflectors(self: Spec) -> tuple[Spec, Spec]:
    return like(self), _diagonal(self, self.dtype)


def real_values(self: Spec) -> Spec:
    return _diagonal(self, self.dtype.to_real())


def svd(self: Spec, full: bool) -> tuple[Spec, Spec, Spec]:
    rows, columns = self.shape[-2:]
    left, right = (rows, columns) if full else (min(rows, columns),) * 2
    return _by_columns(self, rows, left), real_values(self), _by_columns(self, right, columns)


def eigh(self: Spec) -> tuple[Spec, Spec]:
    return real_values(self), _by_columns(self, self.shape[-1], self.shape[-1])


def eigvals(self: Spec) -> Spec:
    return _diagonal(self, self.dtype.to_complex())


def eig(self: Spec) -> tuple[Spec, Spec]:
    return eigvals(self), _by_columns(self, self.shape[-1], self.shape[-1], self.dtype.to_complex())


def pinv(self: Spec, atol: Spec, rtol: Spec, hermitian: bool) -> Spec:
    return like(self, (*_batch(self, atol, rtol), self.shape[-1], self.shape[-2]))


def lstsq(a: Spec, b: Spec, rtol: Spec) -> tuple[Spec, Spec, Spec]:
    batch = _batch(a, b)
    values = like(a, (*batch, min(a.shape[-2:])), a.dtype.to_real())
    return solution(a, b), like(a, batch, dtypes.int64), values
