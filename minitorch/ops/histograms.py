"""Counting points in a grid of bins."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.binding import named_results
from minitorch.ops.creation import linspace
from minitorch.ops.declaration import declare
from minitorch.ops.sorting import searchsorted

__all__ = ["histogram", "histogramdd"]

_Histogram = named_results("histogram", ("hist", "bin_edges"))
_Grid = named_results("histogramdd", ("hist", "bin_edges"))


def _edges(op: str, values: Tensor, bins: Tensor | int, limits: Sequence[float] | None) -> Tensor:
    if isinstance(bins, Tensor):
        if bins.ndim != 1 or len(bins) < 2 or bins.dtype is not values.dtype or limits is not None:
            raise RuntimeError(
                f"{op}: edges come without a range, as a vector of two or more {values.dtype} "
                f"values, but got {bins.dtype} {list(bins._shape)} and range={limits}"
            )
        return bins.detach().to_dense().clone()
    if limits is None:
        has_values = values.numel() and not values.is_meta
        limits = [x.item() for x in values.aminmax()] if has_values else (0, 1)
    low, high = limits
    if arguments.integer(op, "bins", bins) < 1 or not 0 <= high - low < math.inf:
        raise RuntimeError(f"{op}: cannot cut the range [{low}, {high}] into {bins} bins")
    margin = 0.5 if low == high else 0
    return linspace(low - margin, high + margin, bins + 1, dtype=values.dtype, device=values.device)


def _counted(
    op: str, points: Tensor, bins: Any, limits: Any, weight: Tensor | None, density: bool
) -> tuple[Tensor, tuple[Tensor, ...]]:
    dtypes.require(op, points.dtype, "float")
    *batch, rank = points._shape
    bins = bins if isinstance(bins, list | tuple) else [bins] * rank
    if len(bins) != rank or (limits is not None and len(limits) != 2 * rank):
        raise RuntimeError(
            f"{op}: each of {rank} coordinates needs its bins and two limits, but got "
            f"{len(bins)} bins and range={limits}"
        )
    if weight is not None and (list(weight._shape), weight.dtype) != (batch, points.dtype):
        raise RuntimeError(
            f"{op}: weight must be {points.dtype} {batch}, not {weight.dtype} {list(weight._shape)}"
        )
    points = points.detach().to_dense().reshape(math.prod(batch), rank)
    terms = points.new_ones(len(points)) if weight is None else weight.detach().flatten()
    cells, volumes, grid = points.new_zeros(len(points), dtype=dtypes.int64), terms.new_ones(()), []
    for axis, values in enumerate(points.unbind(1)):
        edges = _edges(op, values, bins[axis], limits and limits[2 * axis : 2 * axis + 2])
        cells = cells * (len(edges) - 1) + searchsorted(edges[1:-1], values, right=True)
        terms = terms.where((values >= edges[0]) & (values <= edges[-1]), 0)
        volumes = volumes.unsqueeze(-1) * edges.diff()
        grid.append(edges)
    counts = points.new_zeros(volumes.numel(), dtype=dtypes.float64)  # float32 stops at 2^24
    counts = counts.index_add(0, cells, terms.double()).reshape(volumes._shape)
    return (counts / counts.sum() / volumes if density else counts).to(points.dtype), tuple(grid)


@declare("function, method, out")
def histogram(
    input: Tensor,
    bins: Tensor | int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    """How many elements lie in each bin, and the bins' edges. The last bin includes its end.

    `bins` is the edges, or the number of equal parts of `range`, by default that of the elements.
    Each element counts with its `weight`. With `density`, the histogram's integral is 1.
    """
    counts, (edges,) = _counted("histogram", input.unsqueeze(-1), bins, range, weight, density)
    return _Histogram(counts, edges)


@declare("function, out")
def histogramdd(
    input: Tensor,
    bins: Any,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`histogram` of points (..., D) in a grid of D dimensions, with bins and a range for each."""
    if input.ndim < 2:
        raise RuntimeError(f"histogramdd needs points of shape (..., D), not {list(input._shape)}")
    return _Grid(*_counted("histogramdd", input, bins, range, weight, density))
