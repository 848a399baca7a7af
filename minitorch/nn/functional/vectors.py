"""Lengths of vectors, distances and products between them, and the losses built on those."""

import math
from collections.abc import Callable

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import chosen_reduction, reduced, rounds_once
from minitorch.ops import writing
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float
from minitorch.planning import autocast

__all__ = [
    "bilinear", "cosine_embedding_loss", "cosine_similarity", "normalize", "pairwise_distance",
    "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip


@rounds_once
def _unit_vectors(input: Tensor, p: float, dim: int, eps: float) -> Tensor:
    return input / input.norm(p, dim, keepdim=True).clamp_min(eps)


@declare("function")
def normalize(
    input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """x / max(norm(x), eps), along `dim`

    The result has the input's shape. By default each row of (N, D) gets length 1.
    """
    return writing.store("normalize", _unit_vectors(input, p, dim, eps), out)


@declare("function")
@rounds_once
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`. A length counts as at least `eps`.

    The inputs broadcast, and `dim` goes: by default two (N, D) give (N,).
    """
    dtype = ops.result_type(x1, x2)
    units = []
    for x in ops.broadcast_tensors(x1.to(dtype), x2.to(dtype)):
        lengths = x.norm(2, dim, keepdim=True)
        units.append(x / (lengths + (eps - lengths.detach()).relu()))  # clamped, with its gradient
    return (units[0] * units[1]).sum(dim)


@declare("function")
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """norm(x1 - x2 + eps), along the last dimension

    Two inputs (..., D) give (...), or with `keepdim` (..., 1).
    """
    return (x1 - x2 + float(eps)).norm(p, -1, keepdim=keepdim)


@declare("function")
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input1 @ weight[k] @ input2 + bias[k], for each output feature k

    Inputs (..., A) and (..., B), weight (K, A, B) and bias (K,) give (..., K).
    """
    left, right = input1._shape, input2._shape
    if left[:-1] != right[:-1] or weight._shape[1:] != left[-1:] + right[-1:]:
        raise RuntimeError(
            "bilinear: expected inputs (..., A) and (..., B) and a weight (K, A, B), "
            f"but got {left}, {right} and {weight._shape}"
        )
    a, b = (x.reshape(math.prod(left[:-1]), x._shape[-1]) for x in (input1, input2))
    output = table._bilinear(a, b, weight).reshape(*left[:-1], weight._shape[0])
    output = output.to(dtypes.promote_types(output.dtype, input1.dtype))  # despite autocast
    return output if bias is None else output + bias


@declare("function")
@rounds_once
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """1 - cosine where target is 1, and max(0, cosine - margin) where it is -1.

    The inputs are (N, D), and the target is (N,). `reduction` is "mean", "sum", or "none" for (N,).
    """
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            "cosine_embedding_loss: expected inputs (N, D) and a target (N,), or (D,) and (), "
            f"but got {input1._shape}, {input2._shape} and {target._shape}"
        )
    input1, input2 = autocast.float32(input1, input2)
    first, second = ((x * x).sum(-1).double() + 1e-12 for x in (input1, input2))
    products = as_float((input1 * input2).sum(-1))
    cosine = (products / (first * second).sqrt()).to(products.dtype)  # a fourth power needs float64
    losses = (1 - cosine).where(target == 1, (cosine - margin).clamp_min(0).where(target == -1, 0))
    return reduced(losses, reduction, size_average, reduce)


@declare("function")
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin + d(anchor, positive) - d(anchor, negative))

    Anchor, positive and negative are (N, D). `reduction` is "mean", "sum", or "none" for (N,).

    With `swap`, the negative is measured from whichever of the other two is nearer.
    """
    if margin <= 0:
        raise ValueError(f"triplet_margin_loss: margin must be positive, but is {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            f"triplet_margin_loss: shapes {anchor._shape}, {positive._shape} and "
            f"{negative._shape} must have the same number of dimensions"
        )
    distance = distance_function or pairwise_distance
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return reduced((margin + near - far).clamp_min(0), reduction)


@declare("function")
@rounds_once
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss` with `pairwise_distance`.

    Anchor, positive and negative are (N, D). `reduction` is "mean", "sum", or "none" for (N,).
    """
    return triplet_margin_with_distance_loss(
        *autocast.float32(anchor, positive, negative),
        distance_function=lambda x1, x2: pairwise_distance(x1, x2, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction(size_average, reduce, reduction),
    )
