"""Gathers, scatters and bags in terms of `_index` and `_index_put_`, as the GPU runs them."""

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import atleast_1d, cat
from minitorch.ops.precision import widened


def _counting(like: Tensor, count: int) -> Tensor:
    return table._arange(0, 1, count, dtypes.int64, like.device)


def _grid(dim: int, index: Tensor) -> list[Tensor]:
    """An index for every dimension: `index` along `dim`, and each element's own place elsewhere."""
    index = atleast_1d(index)
    return [
        index if d == dim else _counting(index, size).reshape(size, *[1] * (index.ndim - d - 1))
        for d, size in enumerate(index._shape)
    ]


def gather(self: Tensor, dim: int, index: Tensor, caller: str) -> Tensor:
    result = table._index(atleast_1d(self), _grid(dim, index), caller)
    return result if index._shape else result[0].clone()


def scatter_(
    self: Tensor, dim: int, index: Tensor, src: Tensor, accumulate: bool, caller: str
) -> None:
    table._index_put_(atleast_1d(self.data), _grid(dim, index), src, accumulate, caller)


def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    """Sorted by target, each value takes in twice as many of those before it in each round."""
    combine = (
        Tensor.mul if reduce == "prod" else Tensor.maximum if reduce == "amax" else Tensor.minimum
    )
    everywhere = _counting(self, self.numel()).reshape(self._shape)
    places, order = table._gather(everywhere, dim, index, "scatter_reduce").flatten().sort()
    values, reach = src.flatten()[order], 1
    while reach < len(values):
        later, is_same = values[reach:], places[reach:] == places[:-reach]
        values = cat([values[:reach], combine(values[:-reach], later).where(is_same, later)])
        reach *= 2
    totals = values[table._searchsorted(places, places, True) - 1]
    result = self.new_empty(self._shape).copy_(self)
    flat = result.view(-1)
    flat[places] = combine(flat[places], totals) if include_self else totals
    return result


def bag_sums(
    weight: Tensor, sources: Tensor, sinks: Tensor, scales: Tensor | None, count: int
) -> Tensor:
    rows = widened(table._index(weight, [sources], "embedding_bag"))
    rows = rows if scales is None else rows * scales.unsqueeze(1).to(rows.dtype)
    return rows.new_zeros(count, rows._shape[1]).index_add_(0, sinks, rows)


def bag_winners(weight: Tensor, sources: Tensor, sinks: Tensor, count: int) -> Tensor:
    rows, nobody = table._index(weight, [sources], "embedding_bag"), len(sources)
    bags, shape = sinks.unsqueeze(1).expand(rows._shape), (count, rows._shape[1])
    largest = table._scatter_reduce(rows.new_zeros(shape), 0, bags, rows, "amax", False)
    wins = (rows == largest[sinks]) | rows.isnan()
    members = _counting(sinks, nobody).unsqueeze(1).where(wins, nobody)
    firsts = table._scatter_reduce(members.new_full(shape, nobody), 0, bags, members, "amin", True)
    return cat([sources.long(), members.new_full((1,), -1)])[firsts]
