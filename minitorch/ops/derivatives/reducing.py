"""For the derivatives of reductions."""

import math
from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Averaging
from minitorch.ops.generated import functions as table


def with_kept_dims(reduced: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    """A reduction's result as `keepdim` would give it."""
    kept = tuple([1 if dim in dims else size for dim, size in enumerate(shape)])
    return reduced if reduced._shape == kept else reduced.reshape(kept)


def spread(grad: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    if grad.layout.is_sparse:
        grad = grad.to_dense(masked_grad=False)
    return (with_kept_dims(grad, shape, dims) if grad._shape else grad).expand(shape)


def mean_backward(grad: Tensor, shape: Shape, dims: Shape) -> Tensor:
    if grad._is_blocked and grad.ndim == len(shape) and dims == tuple(range(2, len(shape))):
        return table._avg_pool_backward(
            grad, Averaging(shape[2:], grad._shape[2:])
        )  # stays blocked
    return spread(grad / math.prod([shape[dim] for dim in dims]), shape, dims)


def channel_sums(grad: Tensor) -> Tensor:
    return grad.sum([0, *range(2, grad.ndim)])


def to_winners(grad: Tensor, shape: Shape, dim: int, indices: Tensor) -> Tensor:
    return grad.new_zeros(shape).scatter_(
        dim, with_kept_dims(indices, shape, [dim]), with_kept_dims(grad, shape, [dim])
    )


def shifted(x: Tensor, dim: int, by: int, fill: float) -> Tensor:
    """x[i - by] along `dim`, and `fill` where that does not exist."""
    count = min(abs(by), x._shape[dim])
    filler = x.new_full(x.narrow(dim, 0, count)._shape, fill)
    rest = x.narrow(dim, 0 if by > 0 else count, x._shape[dim] - count)
    return table._cat([filler, rest] if by > 0 else [rest, filler], dim)


def prod_backward(grad: Tensor, input: Tensor, dims: Shape) -> Tensor:
    """The product of all the others, without dividing: an element may be zero."""
    result = with_kept_dims(grad, input._shape, dims)
    for dim in dims:
        before = shifted(input, dim, 1, 1).cumprod(dim)
        after = shifted(input.flip(dim), dim, 1, 1).cumprod(dim).flip(dim)
        result, input = result * before * after, input.prod(dim, keepdim=True)
    return result


def cumprod_backward(grad: Tensor, input: Tensor, products: Tensor, dim: int) -> Tensor:
    """It does not divide either."""
    if not input._shape:
        return grad
    factors = shifted(input.to(grad.dtype), dim, -1, 0)
    return shifted(products, dim, 1, 1) * table._trailing_sums(grad, factors, dim)


def logcumsumexp_backward(grad: Tensor, input: Tensor, totals: Tensor, dim: int) -> Tensor:
    """The sum of grad[j] * exp(input[i] - totals[j]) from j = i on, with no power above 1."""
    if not input._shape:
        return grad
    totals = totals.clamp(min=dtypes.finfo(totals.dtype).min)
    factors = (totals - shifted(totals, dim, -1, math.inf)).exp()
    return (input - totals).exp() * table._trailing_sums(grad, factors, dim)
