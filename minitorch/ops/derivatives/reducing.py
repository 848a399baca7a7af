"""For the derivatives of reductions."""

import math
from collections.abc import Sequence

from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Averaging
from minitorch.ops.generated import functions as table


def _kept(reduced: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    """A reduction's result as `keepdim` would give it."""
    kept = tuple([1 if dim in dims else size for dim, size in enumerate(shape)])
    return reduced if reduced._shape == kept else reduced.reshape(kept)


def spread(grad: Tensor, shape: Shape, dims: Sequence[int]) -> Tensor:
    if grad.is_sparse:
        grad = grad.to_dense(masked_grad=False)
    return (_kept(grad, shape, dims) if grad._shape else grad).expand(shape)


def mean_backward(grad: Tensor, shape: Shape, dims: Shape) -> Tensor:
    if grad._is_blocked and grad.ndim == len(shape) and dims == tuple(range(2, len(shape))):
        return table._avg_pool_backward(
            grad, Averaging(shape[2:], grad._shape[2:])
        )  # stays blocked
    return spread(grad / math.prod([shape[dim] for dim in dims]), shape, dims)


def channel_sums(grad: Tensor) -> Tensor:
    return grad.sum([0, *range(2, grad.ndim)])


def share_among_ties(grad: Tensor, input: Tensor, extreme: Tensor, dims: Sequence[int]) -> Tensor:
    extreme = _kept(extreme, input._shape, dims)
    ties = (input == extreme) | (input.isnan() & extreme.isnan())
    return (_kept(grad, input._shape, dims) / ties.sum(dims, keepdim=True)).where(ties, 0)


def root_backward(grad: Tensor, terms: Tensor, root: Tensor) -> Tensor:
    """For root = sqrt(sum(terms^2)). Where that is 0, so is the gradient."""
    is_zero = root == 0
    return (terms / root.masked_fill(is_zero, 1)).mul_(grad.masked_fill(is_zero, 0))


def variance_backward(
    grad: Tensor, input: Tensor, result: Tensor, dims: Shape, freedom: float, root: bool
) -> Tensor:
    deviations = input - input.detach().mean(dims, True)
    deviations -= deviations.mean(dims, True)  # the error of rounding the first mean
    if root:
        return root_backward(grad / freedom, deviations, result)
    return deviations.mul_(2 * grad / freedom)


def to_winners(grad: Tensor, shape: Shape, dim: int, indices: Tensor) -> Tensor:
    return grad.new_zeros(shape).scatter_(
        dim, _kept(indices, shape, [dim]), _kept(grad, shape, [dim])
    )


def _shifted(x: Tensor, dim: int, by: int, fill: float) -> Tensor:
    """x[i - by] along `dim`, and `fill` where that does not exist."""
    count = min(abs(by), x._shape[dim])
    filler = x.new_full(x.narrow(dim, 0, count)._shape, fill)
    rest = x.narrow(dim, 0 if by > 0 else count, x._shape[dim] - count)
    return table._cat([filler, rest] if by > 0 else [rest, filler], dim)


def prod_backward(grad: Tensor, input: Tensor, dims: Shape) -> Tensor:
    """The product of all the others, without dividing: an element may be zero."""
    result = _kept(grad, input._shape, dims)
    for dim in dims:
        before = _shifted(input, dim, 1, 1).cumprod(dim)
        after = _shifted(input.flip(dim), dim, 1, 1).cumprod(dim).flip(dim)
        result, input = result * before * after, input.prod(dim, keepdim=True)
    return result


def cumprod_backward(grad: Tensor, input: Tensor, products: Tensor, dim: int) -> Tensor:
    """products[i - 1] * s[i], where s[i] = grad[i] + input[i + 1] * s[i + 1], found by doubling."""
    if not input._shape:
        return grad
    sums, factors, reach = grad, _shifted(input.to(grad.dtype), dim, -1, 0), 1
    while reach < input._shape[dim]:
        sums = sums + factors * _shifted(sums, dim, -reach, 0)
        factors, reach = factors * _shifted(factors, dim, -reach, 0), 2 * reach
    return _shifted(products, dim, 1, 1) * sums
