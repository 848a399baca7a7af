"""Reading and writing at positions, which may themselves differ between the samples."""

from collections.abc import Sequence
from typing import Any

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.func.batch_rules.call import BatchedCall, rule
from minitorch.func.batch_rules.shapes import along
from minitorch.ops.generated import functions as table

Indices = Sequence[Tensor | None]


def _place(indices: Indices) -> int:
    """Where the indices' shape stands in the result: as in rules/indexing.py."""
    given = [dim for dim, index in enumerate(indices) if index is not None]
    return given[0] if given[-1] - given[0] < len(given) else 0


def _for_all(call: BatchedCall, self: Tensor, indices: Indices) -> tuple[Indices, Shape, Shape]:
    """The indices for the whole batch, and the `movedim` that orders what they pick by sample."""
    rank = max([index.ndim for index in indices if index is not None])
    if not call.varies(*indices):
        shifted = (None, *indices)
        return shifted, (0 if _place(shifted) else rank,), (0,)
    aligned, place = tuple([call.aligned(index, rank) for index in indices]), _place(indices)
    if not call.varies(self):
        return aligned, (place,), (0,)
    samples = table._arange(0, 1, call.size, dtypes.int64, self.device).view(call.size, *[1] * rank)
    picked = range(1, rank + 1)
    return (samples, *aligned), (0, *picked), (0, *[place + dim for dim in picked])


@rule("index")
def _index(call: BatchedCall, self: Tensor, indices: Indices, caller: str) -> Tensor:
    indices, source, destination = _for_all(call, self, indices)
    whole = call.full(self) if call.varies(self) else self
    return table._index(whole, indices, caller).movedim(source, destination)


@rule("index_put_")
def _index_put(
    call: BatchedCall, self: Tensor, indices: Indices, values: Tensor, *options: Any
) -> Tensor:
    given = [index.ndim for index in indices if index is not None]
    rank = self.ndim - len(given) + max(given)
    shape = (1,) * (rank - values.ndim) + values._shape[max(values.ndim - rank, 0) :]
    indices, source, destination = _for_all(call, self, indices)
    samples = call.full(values).reshape(call.size, *shape).movedim(destination, source)
    return call(call.full(self), indices, samples, *options)


rule("gather scatter_reduce")(along(1))


@rule("scatter_")
def _scatter(
    call: BatchedCall, self: Tensor, dim: int, index: Tensor, src: Tensor, *options: Any
) -> Tensor:
    return along(1)(call, self, dim, index, src if src.ndim else src.expand(index._shape), *options)


@rule("embedding")
def _embedding(
    call: BatchedCall,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> Any:
    if scale_grad_by_freq or (padding_idx is not None and call.varies(weight)):
        return NotImplemented  # their gradients count rows within one sample
    if not call.varies(weight):
        return call(weight, call.full(indices), padding_idx, False, sparse)
    return _index(call, weight, (indices,), "embedding")


@rule("searchsorted")
def _searchsorted(call: BatchedCall, boundaries: Tensor, values: Tensor, right: bool) -> Tensor:
    if boundaries.ndim > 1:
        return call(call.full(boundaries), call.full(values), right)
    rows = call.full(values).reshape(call.size, values.numel())
    return call(call.aligned(boundaries, 1), rows, right)
