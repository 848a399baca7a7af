"""Sorting, and searching what is sorted. Every sort is stable, and NaN counts as the largest."""

from typing import Any

from minitorch.core import dtypes, gate
from minitorch.core.dtypes import Number
from minitorch.core.promotion import comparison_type
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.binding import named_results
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_tensor
from minitorch.ops.gathering import coordinates, pick
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import cat

__all__ = [
    "argsort", "bucketize", "cummax", "cummin", "kthvalue", "mode", "msort", "searchsorted", "sort",
    "topk", "unique", "unique_consecutive",
]  # fmt: skip

_Sorted = named_results("sort", ("values", "indices"))
_Top = named_results("topk", ("values", "indices"))
_Kth = named_results("kthvalue", ("values", "indices"))
_Mode = named_results("mode", ("values", "indices"))
_Highest = named_results("cummax", ("values", "indices"))
_Lowest = named_results("cummin", ("values", "indices"))


def _dim_and_size(op: str, input: Tensor, dim: int) -> tuple[int, int]:
    dim = arguments.dim(op, "dim", dim, input)
    return dim, (input._shape or (1,))[dim]


def picked(input: Tensor, dim: int, indices: Tensor, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The values and the indices of a reduction that chose one position along `dim`."""
    values = pick(input, dim, indices)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


@declare("function, method, out")
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The positions that put the elements in order along `dim`."""
    dim, size = _dim_and_size("argsort", input, dim)
    return table._argsort(input, dim, bool(descending), 0, size)


@declare("function, method, out")
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """The elements in order along `dim`, and where each came from."""
    dim = arguments.dim("sort", "dim", dim, input)
    indices = argsort(input, dim, descending)
    return _Sorted(pick(input, dim, indices), indices)


@declare("function, method, out")
def msort(input: Tensor) -> Tensor:
    """The elements in order along the first dimension."""
    return sort(input, 0).values


@declare("function, method, out")
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """The `k` largest or smallest elements along `dim` in order, and their positions."""
    dim, size = _dim_and_size("topk", input, dim)
    k = arguments.integer("topk", "k", k)
    if not 0 <= k <= size:
        raise RuntimeError(f"topk: k={k} is out of range for dimension {dim} of size {size}")
    indices = table._argsort(input, dim, bool(largest), 0, k)
    return _Top(pick(input, dim, indices), indices)


@declare("function, method, out")
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """The `k`-th smallest element along `dim`, counting from 1, and its position."""
    dim, size = _dim_and_size("kthvalue", input, dim)
    if not size:
        raise IndexError(f"kthvalue: dimension {dim} of {list(input._shape)} has no elements")
    k = arguments.integer("kthvalue", "k", k)
    if not 1 <= k <= size:
        raise RuntimeError(f"kthvalue: k={k} is out of range for dimension {dim} of size {size}")
    indices = table._argsort(input, dim, False, k - 1, k)
    return _Kth(*picked(input, dim, indices, keepdim))


def _running_extreme(op: str, input: Tensor, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    dim = arguments.dim(op, "dim", dim, input)
    indices = table._leaders(input, dim, largest)
    return pick(input, dim, indices), indices


@declare("function, method, out")
def cummax(input: Tensor, dim: int) -> Any:
    """The largest element so far along `dim`, and its position."""
    return _Highest(*_running_extreme("cummax", input, dim, True))


@declare("function, method, out")
def cummin(input: Tensor, dim: int) -> Any:
    """The smallest element so far along `dim`, and its position."""
    return _Lowest(*_running_extreme("cummin", input, dim, False))


@declare("function, method, out")
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The smallest of the most frequent elements along `dim`, and its last position."""
    dim = arguments.dim("mode", "dim", dim, input)
    ordered, sources = sort(input.detach(), dim)
    positions = ordered.new_ones(input._shape, dtype=dtypes.int64).cumsum(dim)
    starts = ordered != ordered.roll(1, dim if input._shape else None)
    lengths = positions - cummax(positions.where(starts, 1), dim).values
    indices = pick(sources, dim, lengths.argmax(dim, keepdim=True))
    return _Mode(*picked(input, dim, indices, keepdim))


# Only the number of runs depends on values, so the work before and after counting is replayed.
@gate.replayed
def _starts_of_runs(slices: Tensor) -> Tensor:
    differs = slices[1:] != slices[:-1]
    differs = differs.any(tuple(range(1, slices.ndim))) if slices.ndim > 1 else differs
    return cat([differs.new_ones(min(len(slices), 1)), differs])


@gate.replayed
def _sorted_flat(input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    ordered, sources = sort(input.detach().to_dense().flatten())
    return ordered, sources, _starts_of_runs(ordered)


@gate.replayed
def _runs(
    slices: Tensor, starts: Tensor, firsts: Tensor, with_inverse: bool, with_counts: bool
) -> tuple[Tensor, Any, Any]:
    firsts, inverse, counts = firsts[:, 0], None, None
    if with_inverse:
        inverse = starts.cumsum(0) - 1
    if with_counts:
        counts = cat([firsts, firsts.new_full((1,), len(slices))])[1:] - firsts
    return slices[firsts], inverse, counts


def _those_wanted(parts: Any, return_inverse: bool, return_counts: bool) -> Any:
    values, inverse, counts = parts
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *extras) if extras else values


@declare("function, method, out")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, in order.

    On request, also which of them each of the input's is, and how often each appears.
    """
    wanted = return_inverse, return_counts
    if dim is not None:
        return _those_wanted(table._unique(input, input._existing_dim("unique", dim)), *wanted)
    ordered, sources, starts = _sorted_flat(input)
    values, inverse, counts = _runs(ordered, starts, coordinates("unique", starts), *wanted)
    if return_inverse:
        unsorted = inverse.new_empty(input._shape)
        table._scatter_(unsorted.view(-1), 0, sources, inverse, False, "")
        inverse = unsorted
    return _those_wanted((values, inverse, counts), *wanted)


@declare("function, method, out")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `unique`, but merges only equal neighbours, and keeps the order."""
    slices = input.detach().flatten() if dim is None else input.detach().movedim(dim, 0)
    starts, wanted = _starts_of_runs(slices), (return_inverse, return_counts)
    firsts = coordinates("unique_consecutive", starts)
    values, inverse, counts = _runs(slices, starts, firsts, *wanted)
    if return_inverse and dim is None:
        inverse = inverse.reshape(input._shape)
    return _those_wanted((values.movedim(0, dim) if dim else values, inverse, counts), *wanted)


@declare("function, out")
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | Number,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in its sorted row: before its equals, or with `right` after."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted: side={side!r} must be 'left' or 'right', as `right` is")
    right = right or side == "right"
    dtype = comparison_type("searchsorted", sorted_sequence, input)
    rows = sorted_sequence.detach().to(dtype)
    values = input.to(dtype) if isinstance(input, Tensor) else as_tensor(input, dtype, rows.device)
    if sorter is not None:
        rows = rows.gather(-1, sorter)
    places = table._searchsorted(rows, values, bool(right))
    return places.int() if out_int32 else places


@declare("function, out")
def bucketize(
    input: Tensor | Number, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """The bucket between sorted `boundaries` that each value falls in."""
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize: boundaries must be a vector, not {list(boundaries._shape)}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)
