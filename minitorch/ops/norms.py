"""Norms and distances."""

import math
from typing import Any

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import cat
from minitorch.ops.precision import (
    guarded_power,
    require_float,
    require_inexact,
    widened,
    widened_float,
)
from minitorch.planning import autocast

__all__ = ["cdist", "dist", "norm", "pdist", "renorm"]

# With more points than this, Euclidean distances go through a matrix product.
_FEW_POINTS = 25


def _converted(op: str, input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    if dtype is not None and dtypes.promote_types(input.dtype, dtype) is not dtype:
        raise RuntimeError(f"{op}: dtype={dtype} would narrow the input, which is {input.dtype}")
    return input if dtype is None else input.to(dtype)


def _power_norm(sizes: Tensor, ord: float, dims: Shape, keepdim: bool) -> Tensor:
    """In units of the size with the largest power, so that the powers stay in range."""
    if abs(ord) <= 1 or not sizes.numel() or sizes.layout.is_sparse:
        return guarded_power(guarded_power(sizes, ord).sum(dims, keepdim), 1 / ord)
    unit = (table.amax if ord > 0 else table.amin)(sizes.detach(), dims, True)
    unit = unit.where((unit > 0) & unit.isfinite(), 1)
    result = guarded_power(guarded_power(sizes / unit, ord).sum(dims, keepdim), 1 / ord)
    return result * unit.reshape(result._shape)


@declare("function, out")
def vector_norm(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """sum(|x| ** ord) ** (1 / ord) over `dim`. Order 0 counts, and inf takes the largest."""
    op = "vector_norm"
    x, ord = _converted(op, x, dtype), arguments.number(op, "ord", ord)
    require_inexact(op, x)
    dims = arguments.dims(op, "dim", dim, x)
    if ord == 2 and not x.layout.is_sparse:
        return table._norm(x, dims, bool(keepdim))
    if (ord < 0 or ord == math.inf) and any(x._shape[d] == 0 for d in dims):
        raise RuntimeError(f"{op}: order {ord} has no value over no elements, in {list(x._shape)}")
    x = x.abs() if x.dtype.is_complex else x
    values = widened(x)
    if ord == 2:
        result = guarded_power(values.square().sum(dims, keepdim), 0.5)
    elif ord == 0:
        result = values.masked_fill(values.isnan(), 1).sign().abs().sum(dims, keepdim)
    elif ord == 1:
        result = values.abs().sum(dims, keepdim)
    elif math.isinf(ord):
        result = (table.amax if ord > 0 else table.amin)(values.abs(), dims, keepdim)
    else:
        result = _power_norm(values.abs(), ord, dims, keepdim)
    return result if result.dtype is x.dtype else result.to(x.dtype)


@declare("function, out")
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Any = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """The norm of matrices: "fro", "nuc", or that of order 1, 2 or inf, or their negatives."""
    op = "matrix_norm"
    A, dim = _converted(op, A, dtype), arguments.integers(op, "dim", dim)
    if A.ndim < 2 or len(dim) != 2 or len(arguments.dims(op, "dim", dim, A)) != 2:
        raise RuntimeError(f"{op} needs two dimensions of {list(A._shape)}, but dim is {dim}")
    if ord == "fro":
        return vector_norm(A, 2, dim, keepdim)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"{op}: ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    require_inexact(op, A)
    matrices = widened(A).movedim(dim, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = table._svdvals(matrices)
    else:
        sizes = matrices.abs().sum(-2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and not sizes._shape[-1]):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    result = result[..., None, None].movedim((-2, -1), dim) if keepdim else result
    return result.to(A.dtype.to_real())


@declare("function, method, out")
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Any = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tensor:
    """The vector norm of order `p` over `dim`, or with "nuc" the sum of the singular values."""
    if p == "nuc":
        return matrix_norm(input, p, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', not {p!r}")
    return vector_norm(
        input, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype=dtype
    )


@declare("function, method, out")
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of input - other."""
    return vector_norm(input - other, p)


@declare("function, method, inplace, out")
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """A copy in which each slice along `dim` is scaled down to a `p`-norm of `maxnorm` at most."""
    if input.ndim < 2 or p <= 0 or maxnorm < 0:
        raise RuntimeError(
            f"renorm needs 2 dimensions or more, p > 0 and maxnorm >= 0, but got shape "
            f"{list(input._shape)}, p={p} and maxnorm={maxnorm}"
        )
    require_inexact("renorm", input)
    values, dim = widened(input), arguments.dim("renorm", "dim", dim, input)
    others = [d for d in range(input.ndim) if d != dim]
    is_long = vector_norm(values.detach(), p, others, keepdim=True) > maxnorm
    norms = vector_norm(values.where(is_long, 0), p, others, keepdim=True)
    scales = (maxnorm / (norms + 1e-7)).where(is_long, 1)
    return (values * scales).to(input.dtype)


def _near_origin(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Both sets of points without the offset that they share, whose square would swamp distances.

    It is the part of each coordinate's range that is nearest to zero, so no number grows.
    """
    if not a.numel() or not b.numel():
        return a, b
    points = cat([x.detach().flatten(0, -2) for x in (a, b)])
    lowest, highest = points.amin(0), points.amax(0)
    offset = (lowest.clamp(min=0) + highest.clamp(max=0)).nan_to_num(0.0, 0.0, 0.0)
    return a - offset, b - offset


@declare("function, out")
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`."""
    x1, x2 = autocast.float32(x1, x2)
    if min(x1.ndim, x2.ndim) < 2 or x1._shape[-1] != x2._shape[-1] or x1.dtype is not x2.dtype:
        raise RuntimeError(
            f"cdist needs matrices with the same dtype and number of columns, but got {x1.dtype} "
            f"{list(x1._shape)} and {x2.dtype} {list(x2._shape)}"
        )
    if p < 0:
        raise RuntimeError(f"cdist: p must not be negative, but is {p}")
    use_product = {
        "use_mm_for_euclid_dist_if_necessary": max(x1._shape[-2], x2._shape[-2]) > _FEW_POINTS,
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in use_product:
        raise ValueError(f"cdist: compute_mode {compute_mode!r} is not one of {list(use_product)}")
    a, b = widened_float("cdist", x1), widened_float("cdist", x2)
    if (p == 2 and use_product[compute_mode]) or not a._shape[-1]:
        a, b = _near_origin(a, b)
        squares = a.square().sum(-1, True) + b.square().sum(-1, True).mT
        return guarded_power(squares.sub(a @ b.mT, alpha=2).clamp(min=0), 0.5).to(x1.dtype)
    rank = max(a.ndim, b.ndim)
    a, b = (x if x.ndim == rank else x[(None,) * (rank - x.ndim)] for x in (a, b))
    return table._distance(a.unsqueeze(-2), b.unsqueeze(-3), float(p)).to(x1.dtype)


@declare("function")
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance between each row and each later one, row by row.

    Input (N, D) gives (N * (N - 1) / 2,).
    """
    (input,) = autocast.float32(arguments.tensor("pdist", "input", input))
    require_float("pdist", input)
    if input.ndim != 2 or not p >= 0:
        raise RuntimeError(
            f"pdist needs a matrix and p >= 0, but got shape {list(input._shape)} and p={p}"
        )
    count = input._shape[0]
    distances = cdist(input, input, p, "donot_use_mm_for_euclid_dist")
    # Among all the distances, a pair follows the one before it, except at the start of a row.
    rows = table._arange(0, 1, max(count - 1, 0), dtypes.int64, input.device)
    steps = rows.new_ones(count * (count - 1) // 2)
    steps.scatter_(0, rows * count - rows.cumsum(0), rows + 2)
    return distances.flatten().index_select(0, steps.cumsum(0) - 1)
