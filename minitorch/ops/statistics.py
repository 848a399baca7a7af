"""Reductions composed of the table's: spreads, middles, counts and sums that pass over NaN."""

import math
from collections.abc import Callable
from typing import Any

from minitorch.core import dtypes, gate
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import is_tracked
from minitorch.ops import arguments
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare
from minitorch.ops.gathering import pick
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import atleast_2d
from minitorch.ops.precision import as_float, doubled, require_inexact, widened, widened_float
from minitorch.ops.sorting import picked

__all__ = [
    "aminmax", "bincount", "corrcoef", "count_nonzero", "cov", "histc", "logsumexp", "median",
    "nanmean", "nanmedian", "nanquantile", "nansum", "quantile", "std", "std_mean", "var",
    "var_mean",
]  # fmt: skip

_Extremes = named_results("aminmax", ("min", "max"))
_Median = named_results("median", ("values", "indices"))
_NanMedian = named_results("nanmedian", ("values", "indices"))


def _spread(
    op: str,
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Any:
    """What `op` gives: the variance or its root, and after that perhaps the mean."""
    if isinstance(dim, bool):  # var(x, False)
        dim, unbiased = None, dim
    if correction is None:
        correction = unbiased is None or unbiased
    require_inexact(op, input)
    dims, keepdim = arguments.dims(op, "dim", dim, input), bool(keepdim)
    freedom = math.prod([input._shape[d] for d in dims]) - correction
    if freedom <= 0:
        message = f"{op}(): degrees of freedom is <= 0: there are too few elements to reduce"
        gate.warn(message, stacklevel=4)
    spread = table._variance(input, dims, keepdim, float(max(freedom, 0)), op.startswith("std"))
    if not op.endswith("_mean"):
        return spread
    wide = dtypes.promote_types(input.dtype, dtypes.float64)
    return spread, input.mean(dims, keepdim, dtype=wide).to(input.dtype)


@declare("function, method, out")
def var(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`var(input, dim=None, unbiased=True, keepdim=False, *, correction=1)`: the variance.

    The squared deviations are divided by their count less `correction`.
    """
    return _spread("var", input, *args, **kwargs)


@declare("function, method, out")
def std(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The square root of `var`, with its arguments."""
    return _spread("std", input, *args, **kwargs)


@declare("function, out")
def var_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """`var` and the mean."""
    return _spread("var_mean", input, *args, **kwargs)


@declare("function, out")
def std_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """`std` and the mean."""
    return _spread("std_mean", input, *args, **kwargs)


@declare("function, method, out")
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance of each pair of rows. The weights give each column's frequency and trust."""
    if input.ndim > 2:
        raise RuntimeError(f"cov needs a row for each variable, but got shape {list(input._shape)}")
    rows = doubled(atleast_2d(input))  # a narrower mean would be off by more than a small spread
    trust = 1 if aweights is None else aweights
    weights = rows.real.new_ones(rows._shape[1]) * trust * (1 if fweights is None else fweights)
    total = weights.sum()
    shifted = rows - rows.detach()[:, :1]  # so that a constant row is exactly zero
    deviations = shifted - (shifted * weights).sum(1, keepdim=True) / total
    lost = correction if aweights is None else correction * (weights * trust).sum() / total
    products = (deviations * weights) @ deviations.H
    return (products / (total - lost).clamp(min=0)).squeeze().to(as_float(input).dtype)


@declare("function, method, out")
def corrcoef(input: Tensor) -> Tensor:
    """The correlation of each pair of rows."""
    covariance = cov(doubled(input))
    spread = covariance.diagonal().sqrt() if covariance.ndim else covariance.sqrt()
    correlation = (covariance / spread / spread.unsqueeze(-1)).reshape(covariance._shape)
    if input.dtype.is_complex:
        return table.view_as_complex(table.view_as_real(correlation).clamp(-1, 1)).to(input.dtype)
    return correlation.clamp(-1, 1).to(as_float(input).dtype)


@declare("function, method, out")
def logsumexp(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))) over `dim`, without overflow."""
    dims = arguments.dims("logsumexp", "dim", dim, input)
    return table._logsumexp(
        as_float(input), dims, arguments.boolean("logsumexp", "keepdim", keepdim)
    )


@declare("function, method, out")
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Any:
    """The smallest and the largest value."""
    return _Extremes(input.amin(dim, keepdim), input.amax(dim, keepdim))


@declare("function, method, out")
def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    """How many elements over `dim` are not zero."""
    return (input != 0).sum(dim)


@declare("function, method, out")
def nansum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`sum`, passing over NaN."""
    return input.masked_fill(input.isnan(), 0).sum(dim, keepdim, dtype=dtype)


@declare("function, method, out")
def nanmean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`mean`, passing over NaN."""
    input = input.to(dtype)
    require_inexact("nanmean", input)
    total = nansum(widened(input), dim, keepdim)
    return (total / (~input.isnan()).sum(dim, keepdim)).to(input.dtype)


def _middle_of_all(input: Tensor, along: Callable[[Tensor, int], Any]) -> Tensor:
    if not input.numel():
        return input.new_full((), math.nan if input.is_floating_point() else 0)
    if not is_tracked(input):
        return along(input.flatten(), 0).values
    middle = along(input.detach().flatten(), 0).values
    ties = (input == middle) | (input.isnan() & middle.isnan())  # they share the gradient
    sign = middle.new_ones(()).copysign(middle)  # so that none of them is -inf
    return (input * sign).where(ties, -math.inf).amax() * sign


@declare("function, method, out")
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower middle value, or NaN if there is one. With a `dim`, its position too."""
    if dim is None:
        return _middle_of_all(input, median)
    dim = arguments.dim("median", "dim", dim, input)
    position = input.kthvalue(((input._shape or (1,))[dim] + 1) // 2, dim, True).indices
    has_nan, first_nan = input.isnan().max(dim, True)
    return _Median(*picked(input, dim, first_nan.where(has_nan, position), keepdim))


@declare("function, method, out")
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """`median`, passing over NaN unless there is nothing else."""
    if dim is None:
        return _middle_of_all(input, nanmedian)
    dim = arguments.dim("nanmedian", "dim", dim, input)
    if input._shape and not input._shape[dim]:
        raise IndexError(f"nanmedian: dimension {dim} of {list(input._shape)} has no elements")
    rank = ((~input.isnan()).sum(dim, True) - 1).clamp(min=0) // 2
    return _NanMedian(*picked(input, dim, pick(input.argsort(dim), dim, rank), keepdim))


_RANK_ROUNDING = {"lower": table.floor, "higher": table.ceil, "nearest": table.round}


def _quantile(
    op: str, input: Tensor, q: Tensor | float, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    values = widened_float(op, input)
    shares = q if isinstance(q, Tensor) else values.new_tensor(q)
    if interpolation not in ("linear", "midpoint", *_RANK_ROUNDING):
        raise RuntimeError(
            f"{op}: interpolation must be linear, lower, higher, midpoint or nearest, "
            f"not {interpolation!r}"
        )
    are_shares = shares.is_meta or ((shares >= 0) & (shares <= 1)).all()
    if not input.numel() or shares.ndim > 1 or not are_shares:
        raise RuntimeError(
            f"{op} needs some elements, and a number or a vector q in [0, 1], but got shape "
            f"{list(input._shape)} and q={q}"
        )
    rows = values.flatten() if dim is None else values.movedim(dim, -1)
    rows = rows.reshape(rows._shape or 1).sort().values
    if op == "nanquantile":
        ranks = shares.reshape(-1) * ((~rows.isnan()).sum(-1, True) - 1).clamp(min=0)
    else:
        last = rows._shape[-1] - 1
        ranks = (shares.reshape(-1) * last).masked_fill(rows[..., -1:].isnan(), last)
    below = _RANK_ROUNDING.get(interpolation, table.floor)(ranks.detach())
    result = pick(rows, rows.ndim - 1, below.long())
    if interpolation not in _RANK_ROUNDING:
        above = pick(rows, rows.ndim - 1, ranks.ceil().long())
        result = result.lerp(above, ranks - below if interpolation == "linear" else 0.5)
    kept = input.detach().amax(dim, keepdim)._shape
    return result.movedim(-1, 0).reshape(shares._shape + kept).to(input.dtype)


@declare("function, method, out")
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The values below which the shares `q` of the elements lie, with the shares leading."""
    return _quantile("quantile", input, q, dim, keepdim, interpolation)


@declare("function, method, out")
def nanquantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile`, passing over NaN unless there is nothing else."""
    return _quantile("nanquantile", input, q, dim, keepdim, interpolation)


@declare("function, method, out")
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... appears, or the sum of the weights where it does."""
    if input.numel() and input.dtype.category != dtypes.INTEGER:
        raise NotImplementedError(f"bincount counts integers, not {input.dtype}. Use .long().")
    if input.ndim != 1 or minlength < 0 or (input.numel() and input.min() < 0):
        raise RuntimeError("bincount needs a vector of integers and a minlength, none negative")
    if weights is not None and weights._shape != input._shape:
        raise RuntimeError(f"bincount: weights {weights.shape} must be shaped as {input.shape}")
    if not input.numel():
        return input.new_zeros(minlength, dtype=dtypes.int64)
    terms = input.new_ones((), dtype=dtypes.int64) if weights is None else doubled(weights)
    counts = terms.new_zeros(max(int(input.max()) + 1, minlength))
    table._index_put_(counts, [input.long()], terms, True)
    return counts.float() if weights is not None and weights.dtype is dtypes.float32 else counts


@declare("function, method, out")
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """How many elements fall in each of `bins` equal parts of [min, max], or of their own range."""
    values = widened_float("histc", input.detach()).flatten()
    if input.is_meta and bins > 0:
        return input.new_empty(bins)
    if min == max and values.numel():
        min, max = values.min().item(), values.max().item()
    if min == max:
        min, max = min - 1, max + 1
    if bins < 1 or not 0 < max - min < math.inf:
        raise RuntimeError(f"histc: cannot cut [{min}, {max}] into {bins} bins")
    inside = values[(values >= min) & (values <= max)]
    places = ((inside - min) * bins / (max - min)).long().clamp(max=bins - 1)
    return bincount(places, minlength=bins).to(input.dtype)
