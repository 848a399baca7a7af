"""The gradients of reductions, and distances."""

import math

from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.derivatives.reducing import with_kept_dims
from minitorch.ops.norms import vector_norm


def extreme_backward(grad: Tensor, input: Tensor, extreme: Tensor, dim: Shape) -> Tensor:
    grad, extreme = (with_kept_dims(x, input._shape, dim) for x in (grad, extreme))
    ties = (input == extreme) | input.isnan()
    return (grad / ties.sum(dim, keepdim=True)).where(ties, 0)


def norm_backward(grad: Tensor, input: Tensor, norm: Tensor, dim: Shape) -> Tensor:
    """Where the norm is 0, so is the gradient."""
    grad, norm = (with_kept_dims(x, input._shape, dim) for x in (grad, norm))
    is_zero = norm == 0
    return (input / norm.masked_fill(is_zero, 1)).mul_(grad.masked_fill(is_zero, 0))


def variance_backward(
    grad: Tensor, input: Tensor, root: Tensor | None, dim: Shape, freedom: float
) -> Tensor:
    deviations = input - input.detach().mean(dim, True)
    deviations -= deviations.mean(dim, True)  # the error of rounding the first mean
    if root is not None:
        return norm_backward(grad / freedom, deviations, root, dim)
    return deviations.mul_(2 * with_kept_dims(grad, input._shape, dim) / freedom)


def distance(a: Tensor, b: Tensor, p: float) -> Tensor:
    return vector_norm(a - b, p, -1)


def distance_backward(grad: Tensor, a: Tensor, b: Tensor, distances: Tensor, p: float) -> Tensor:
    gaps, distances = a - b, distances.unsqueeze(-1)
    shares = gaps / distances.masked_fill(distances == 0, 1)
    if p == 2:
        slopes = shares
    elif p in (0, 1):
        slopes = gaps.sign() * p
    elif math.isinf(p):
        slopes = gaps.sign().where(gaps.abs() == distances, 0)
    else:
        slopes = gaps.sign() * shares.abs().masked_fill(gaps == 0, 1).pow(p - 1)
    return (slopes * grad.unsqueeze(-1)).sum_to_size(a._shape)
