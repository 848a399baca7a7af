"""For the derivatives of triangular factors, linear systems and determinants."""

from minitorch.core import dtypes
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table

Pair = tuple[Tensor | None, Tensor]

# Above this size, a Cholesky factor's derivative goes by halves.
_LARGEST_BLOCK = 96


def _identity(like: Tensor) -> Tensor:
    steps = table._arange(0, 1, like._shape[-1], dtypes.int64, like.device)
    return steps.unsqueeze(1) == steps


def _from_blocks(*rows: tuple[Tensor, Tensor]) -> Tensor:
    return table._cat([table._cat(row, row[0].ndim - 1) for row in rows], rows[0][0].ndim - 2)


def _over_triangle(b: Tensor, a: Tensor, upper: bool) -> Tensor:
    """b @ inverse(a)"""
    return table._solve_triangular(a.mT, b.mT, not upper).mT


def cholesky_backward(grad: Tensor, factor: Tensor) -> Tensor:
    """By halves it takes a sixth of the arithmetic, and most of that in matrix products."""
    if factor._shape[-1] <= _LARGEST_BLOCK:
        lower = (factor.mH @ grad).tril()
        halfway = table._solve_triangular(factor.mH, (lower + lower.tril(-1).mH) * 0.5, True)
        return _over_triangle(halfway, factor, upper=False)
    top, bottom = slice(factor._shape[-1] // 2), slice(factor._shape[-1] // 2, None)
    first, below = factor[..., top, top], factor[..., bottom, top]
    of_last = cholesky_backward(grad[..., bottom, bottom], factor[..., bottom, bottom])
    of_below = grad[..., bottom, top] - (of_last + of_last.mH) @ below
    of_below = _over_triangle(of_below, first, upper=False)
    of_first = cholesky_backward(grad[..., top, top] - of_below.mH @ below, first)
    shared = of_below * 0.5
    return _from_blocks((of_first, shared.mH), (shared, of_last))


def lu_backward(grad: Tensor, packed: Tensor, pivots: Tensor) -> Tensor:
    """A square block holds both factors. What lies beside or below it is solved for with one."""
    rows, columns = packed._shape[-2:]
    side = min(rows, columns)
    square, of_lower = packed[..., :side, :side], grad[..., :side, :side]
    lower, upper, of_upper = square.tril(-1) + _identity(square), square.triu(), of_lower
    rest = []
    if columns > side:
        rest = [table._solve_triangular(lower.mH, grad[..., side:], True)]
        of_lower = of_lower - rest[0] @ packed[..., side:].mH
    elif rows > side:
        rest = [_over_triangle(grad[..., side:, :], upper.mH, upper=False)]
        of_upper = of_upper - packed[..., side:, :].mH @ rest[0]
    inner = (lower.mH @ of_lower).tril(-1) + (of_upper @ upper.mH).triu()
    inner = _over_triangle(table._solve_triangular(lower.mH, inner, True), upper.mH, upper=False)
    swapped = table._cat([inner, *rest], packed.ndim - (1 if columns > side else 2))
    places = table._row_order(pivots.unsqueeze(-1), rows).argsort(-2)
    return swapped.gather(-2, places.expand(swapped._shape))


def solve_backward(grad: Tensor, a: Tensor, x: Tensor, requests: Requests) -> Pair:
    of_b = table._solve(a.mH, grad)[0]
    return -of_b @ x.mH if requests[0].wanted else None, of_b


def solve_triangular_backward(
    grad: Tensor, a: Tensor, x: Tensor, upper: bool, unit: bool, requests: Requests
) -> Pair:
    of_b = table._solve_triangular(a.mH, grad, not upper, unit)
    if not requests[0].wanted:
        return None, of_b
    of_a = -of_b @ x.mH
    return of_a.triu(int(unit)) if upper else of_a.tril(-int(unit)), of_b


def cholesky_solve_backward(grad: Tensor, factor: Tensor, x: Tensor, requests: Requests) -> Pair:
    of_b = table._cholesky_solve(factor, grad)
    if not requests[0].wanted:
        return None, of_b
    return -of_b @ (x.mH @ factor) - x @ (of_b.mH @ factor), of_b


def cofactors_backward(grad: Tensor, input: Tensor, cofactors: Tensor) -> Tensor:
    undo = table._inverse(input, "the second derivative of det")[0].mH
    return (grad * cofactors.conj()).sum((-2, -1), True) * undo - undo @ grad.mT @ cofactors.conj()


def slogdet_backward(
    of_sign: Tensor | None, of_logarithm: Tensor | None, input: Tensor, sign: Tensor
) -> Tensor:
    scale = sign.new_zeros(sign._shape) if of_logarithm is None else of_logarithm
    if of_sign is not None and input.is_complex():
        scale = scale + 1j * (of_sign * sign.conj()).imag
    return scale[..., None, None] * table._inverse(input)[0].mH
