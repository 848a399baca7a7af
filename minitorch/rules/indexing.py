"""Reading and writing at positions that tensors give."""

from collections.abc import Sequence

from minitorch.core import dtypes, shapes
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like

Indices = Sequence[Spec | None]


def place_of_indices(dims: Sequence[int]) -> int:
    """The indices' shape stands in place of their dimensions, or first if those lie apart."""
    return dims[0] if dims[-1] - dims[0] < len(dims) else 0


def _indexed_shape(self: Spec, indices: Indices, caller: str) -> Shape:
    shape, given = self.shape, {d: index for d, index in enumerate(indices) if index is not None}
    if len(indices) > len(shape):
        raise IndexError(f"{caller}: too many indices for tensor of dimension {len(shape)}")
    if not given:
        raise IndexError(f"{caller}: at least one index must be a tensor")
    for dim, index in given.items():
        if index.dtype.category != dtypes.INTEGER:
            raise IndexError(f"{caller}: an index must hold integers, not {index.dtype}")
        if len(given) == 1:
            return shape[:dim] + index.shape + shape[dim + 1 :]
    try:
        picked = shapes.broadcast(caller, *[index.shape for index in given.values()])
    except RuntimeError as error:
        raise IndexError(f"shape mismatch of the indexing tensors in {error}") from None
    rest = [size for dim, size in enumerate(shape) if dim not in given]
    place = place_of_indices(list(given))
    return (*rest[:place], *picked, *rest[place:])


def index(self: Spec, indices: Indices, caller: str) -> Spec:
    return like(self, _indexed_shape(self, indices, caller))


def index_put(self: Spec, indices: Indices, values: Spec, accumulate: bool, caller: str) -> None:
    shape, given = _indexed_shape(self, indices, caller), values.shape
    while len(given) > len(shape) and given[0] == 1:
        given = given[1:]
    if given != shape and not shapes.expands_to(given, shape):
        raise RuntimeError(
            f"{caller}: shape mismatch: values of shape {list(values.shape)} cannot be broadcast "
            f"to the indexed shape {list(shape)}"
        )


def _check_along(self: Spec, dim: int, index: Spec, caller: str) -> None:
    if index.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(f"{caller}: expected dtype int32 or int64 for index, not {index.dtype}")
    whole, part = self.shape or (1,), index.shape or (1,)
    if len(part) != len(whole) or any(part[d] > n for d, n in enumerate(whole) if d != dim):
        raise RuntimeError(
            f"{caller}: index {list(part)} must have as many dimensions as the tensor "
            f"{list(whole)}, and be no larger apart from dimension {dim}"
        )


def gather(self: Spec, dim: int, index: Spec, caller: str) -> Spec:
    _check_along(self, dim, index, caller)
    return like(self, index.shape)


def scatter(self: Spec, dim: int, index: Spec, src: Spec, accumulate: bool, caller: str) -> None:
    _check_along(self, dim, index, caller)


def scatter_reduce(
    self: Spec, dim: int, index: Spec, src: Spec, reduce: str, include_self: bool
) -> Spec:
    _check_along(self, dim, index, "scatter_reduce")
    return like(self)


def bag_sums(weight: Spec, sources: Spec, sinks: Spec, scales: Spec | None, count: int) -> Spec:
    dtype = dtypes.float64 if weight.dtype is dtypes.float64 else dtypes.float32
    return like(weight, bag_winners(weight, sources, sinks, count).shape, dtype)


def bag_winners(weight: Spec, sources: Spec, sinks: Spec, count: int) -> Spec:
    _check_lookup("embedding_bag", weight, sources)
    return like(weight, (count, weight.shape[1]), dtypes.int64)


def require_within(self: Spec, low: float, high: float, caller: str) -> None:
    """Any tensor will do. With a rule, the gate knows that the op's callers can be replayed."""


def nonzero(mask: Spec, count: int) -> Spec:
    return like(mask, (count, mask.ndim), dtypes.int64)


def argsort(self: Spec, dim: int, descending: bool, start: int, stop: int) -> Spec:
    shape = tuple([stop - start if d == dim else size for d, size in enumerate(self.shape)])
    return like(self, shape, dtypes.int64)


def searchsorted(boundaries: Spec, values: Spec, right: bool) -> Spec:
    rows = boundaries.shape
    if not rows or (len(rows) > 1 and rows[:-1] != values.shape[:-1]):
        raise RuntimeError(
            f"searchsorted: the sorted tensor {list(rows)} must be a vector, or differ from "
            f"the values {list(values.shape)} only in its last dimension"
        )
    return like(values, None, dtypes.int64)


def embedding(
    weight: Spec, indices: Spec, padding_idx: int | None, scale: bool, sparse: bool
) -> Spec:
    _check_lookup("embedding", weight, indices)
    return like(weight, (*indices.shape, weight.shape[1]))


def _check_lookup(op: str, weight: Spec, indices: Spec) -> None:
    if weight.ndim != 2:
        raise RuntimeError(f"{op}: 'weight' must be 2-D, but has shape {weight.shape}")
    if indices.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(
            f"{op}: indices must be int64 or int32, not {indices.dtype}. Use .long()."
        )
