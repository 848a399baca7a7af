"""Solutions that follow from a factorisation."""

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def cholesky_solve(factor: Tensor, b: Tensor, caller: str) -> Tensor:
    halfway = table._solve_triangular(factor, b, False, False, caller)
    return table._solve_triangular(factor.mH, halfway, True)


def are_significant(values: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    """Which singular values count. They come as a column for each matrix."""
    sizes = values.abs()
    largest = sizes.amax(-2, keepdim=True) if sizes._shape[-2] else sizes
    return sizes > atol.maximum(rtol * largest)


def pinv(self: Tensor, atol: Tensor, rtol: Tensor, hermitian: bool) -> Tensor:
    if hermitian:
        values, u = table._eigh(self)
        vh = u.mH
    else:
        u, values, vh = table._svd(self, False)
    values = values.unsqueeze(-1)
    return vh.mH @ (u.mH * values.reciprocal().where(are_significant(values, atol, rtol), 0))


def lstsq(a: Tensor, b: Tensor, rtol: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The factors are applied one by one, for their product would leave a larger residual."""
    u, values, vh = table._svd(a, False)
    column = values.unsqueeze(-1)
    is_kept = are_significant(column, rtol * 0, rtol)
    x = vh.mH @ (u.mH @ b * column.reciprocal().where(is_kept, 0))
    batch = x._shape[:-2]
    return x, is_kept.sum((-2, -1)).expand(batch).clone(), values.expand(*batch, -1).clone()
