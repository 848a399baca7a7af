"""Gathers and scatters, by an index for each element or for each slice."""

from collections.abc import Sequence
from typing import Any

from minitorch.core import dtypes, keys, shapes
from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import is_tracked
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.shape import broadcast_tensors
from minitorch.planning import meta

__all__ = [
    "argwhere", "gather", "index_add", "index_copy", "index_fill", "index_put", "index_put_",
    "index_reduce", "index_select", "masked_scatter", "masked_select", "nonzero", "nonzero_static",
    "put", "scatter", "scatter_add", "scatter_reduce", "take", "take_along_dim", "unravel_index",
]  # fmt: skip


def _at_least_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor._shape else tensor.unsqueeze(0)


def _require_same_dtype(op: str, target: Tensor, source: Tensor) -> None:
    if arguments.tensor(op, "source", source).dtype is not target.dtype:
        raise RuntimeError(
            f"{op}: expected a {target.dtype} source like the target, got {source.dtype}"
        )


def pick(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, for a caller that has checked its `dim`."""
    return table._gather(input, dim, index, "gather")


def coordinates(op: str, input: Tensor) -> Tensor:
    """The position of each element that is not zero, as a row."""
    if input._key & keys.META:
        raise meta.needs_values(op)
    # As a copy, a vast expanded tensor fails at once, and not after hours of counting.
    mask = (input.detach().to_dense() if input.layout.is_sparse else input).bool().contiguous()
    return table._nonzero(mask, int(mask.sum()))


@declare("function, method, out")
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """result[i][j] = input[i][index[i][j]] for `dim` 1, and likewise for the others."""
    if not index.numel():
        return input.flatten()[:0].reshape(index._shape)
    return pick(input, arguments.dim("gather", "dim", dim, input), index)


@declare("function, method, out")
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these positions of the flattened tensor."""
    if index.dtype is not dtypes.int64:
        raise RuntimeError(f"take: expected dtype int64 for index, not {index.dtype}")
    return table._index(input.flatten(), [index.flatten()], "take").reshape(index._shape)


@declare("function, method, inplace, out")
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `source` written, or added, at these positions of the flattened tensor."""
    _require_same_dtype("put", input, source)
    if index.dtype is not dtypes.int64:
        raise RuntimeError(f"put: expected dtype int64 for index, not {index.dtype}")
    if index.numel() != source.numel():
        raise IndexError(f"put: {index.numel()} positions cannot take {source.numel()} elements")
    flat = input.flatten().clone()
    table._index_put_(flat, [index.flatten()], source.flatten(), bool(accumulate), "put")
    return flat.reshape(input._shape)


@declare("function, out")
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """For positions in a flattened tensor of this shape, their coordinate along each dimension."""
    if indices.dtype.category != dtypes.INTEGER:
        raise TypeError(f"unravel_index: indices must be integers, not {indices.dtype}")
    sizes = arguments.integers("unravel_index", "shape", shape)
    if min(sizes, default=0) < 0:
        raise ValueError(f"unravel_index: shape {list(sizes)} has a negative size")
    steps = shapes.dense_strides(sizes)
    return tuple([indices.long() // step % size for step, size in zip(steps, sizes, strict=True)])


@declare("function, method, out")
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, where the other dimensions broadcast. With no `dim`, both are flattened."""
    if dim is None:
        input, indices, dim = input.flatten(), indices.flatten(), 0
    if input.ndim != indices.ndim:
        raise RuntimeError(f"take_along_dim: {input.shape} and {indices.shape} differ in rank")
    dim = input._existing_dim("take_along_dim", dim)
    others = [(*x._shape[:dim], 1, *x._shape[dim + 1 :]) for x in (input, indices)]
    shape = list(shapes.broadcast("take_along_dim", *others))
    shape[dim] = -1
    return gather(input.expand(shape), dim, _from_the_front(indices, input, dim).expand(shape))


def _from_the_front(index: Tensor, input: Tensor, dim: int) -> Tensor:
    return index + (index < 0) * _at_least_1d(input).size(dim)


def _put(
    op: str, self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    if self._shape:
        return table._index_put_(self, indices, values, accumulate, op)
    written = table._index_put_(self.reshape(1), indices, values, accumulate, op)
    return self.copy_(written[0]) if self.layout.is_sparse else self  # whose reshape is a copy


def _source(op: str, self: Tensor, index: Tensor, src: Any) -> Tensor:
    """The part of `src` that `index` covers, or a number as a 0-d tensor."""
    if not isinstance(src, Tensor):
        return self.new_full((), src)
    _require_same_dtype(op, self, src)
    if src._shape == index._shape:
        return src
    src, shape = _at_least_1d(src), index._shape or (1,)
    if src.ndim != len(shape) or any(a < b for a, b in zip(src._shape, shape, strict=True)):
        raise RuntimeError(
            f"{op}: index {list(shape)} must be no larger than src {list(src._shape)}"
        )
    return src[tuple(map(slice, shape))].reshape(index._shape)


def _scatter(op: str, self: Tensor, dim: int, index: Tensor, src: Any, accumulate: bool) -> Tensor:
    if not arguments.tensor(op, "index", index).numel():
        return self
    dim = arguments.dim(op, "dim", dim, self)
    return table._scatter_(self, dim, index, _source(op, self, index, src), accumulate, op)


def _reduced(
    op: str, input: Tensor, dim: int, index: Tensor, src: Any, reduce: str, include_self: bool
) -> Tensor:
    if not arguments.tensor(op, "index", index).numel():
        return input.clone()
    dim, src = arguments.dim(op, "dim", dim, input), _source(op, input, index, src)
    return table._scatter_reduce(input, dim, index, src.expand(index._shape), reduce, include_self)


@declare("method")
def scatter_(
    self: Tensor,
    dim: int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    """self[i][index[i][j]] = src[i][j] for `dim` 1. `reduce` may be "add" or "multiply"."""
    src = value if src is None else src
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f"scatter: reduce must be 'add' or 'multiply', not {reduce!r}")
    if reduce != "multiply":
        return _scatter("scatter", self, dim, index, src, reduce == "add")
    return self.copy_(_reduced("scatter", self.clone(), dim, index, src, "prod", True))


@declare("function, method, out")
def scatter(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`scatter_` on a copy."""
    return scatter_(input.clone(), *args, **kwargs)


@declare("method")
def scatter_add_(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """self[i][index[i][j]] += src[i][j] for `dim` 1. Repeated positions add up."""
    return _scatter(
        "scatter_add", self, dim, index, arguments.tensor("scatter_add", "src", src), True
    )


@declare("function, method, out")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add_` on a copy."""
    return scatter_add_(input.clone(), dim, index, src)


@declare("function, method, inplace, out")
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Like `scatter`, but what meets is reduced by "sum", "prod", "mean", "amax" or "amin"."""
    op = "scatter_reduce"
    if reduce in ("prod", "amax", "amin"):
        return _reduced(op, input, dim, index, src, reduce, bool(include_self))
    if reduce not in ("sum", "mean"):
        raise RuntimeError(f"{op}: reduce must be sum, prod, mean, amax or amin, not {reduce!r}")
    start = input.clone() if include_self else _scatter(op, input.clone(), dim, index, 0, False)
    result = _scatter(op, start, dim, index, src, True)
    if reduce != "mean":
        return result
    counts = input.new_full(input._shape, int(include_self), dtype=dtypes.int64)
    counts = counts.scatter_(dim, index, 1, reduce="add").clamp(min=1)
    return result / counts if input.dtype.is_inexact else (result // counts).to(input.dtype)


def _along(op: str, input: Tensor, dim: int, index: Tensor) -> list[Tensor | None]:
    dim = arguments.dim(op, "dim", dim, input)
    if arguments.tensor(op, "index", index).ndim > 1:
        raise IndexError(f"{op}: the index must be a vector, but has shape {list(index._shape)}")
    if index.dtype not in (dtypes.int64, dtypes.int32):
        if index.numel():
            raise RuntimeError(f"{op}: expected dtype int32 or int64 for index, not {index.dtype}")
        index = index.long()
    return [None] * dim + [_at_least_1d(index)]


@declare("function, method, out")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The positions `index` along `dim`."""
    indices = _along("index_select", input, dim, index)
    result = table._index(_at_least_1d(input), indices, "index_select")
    return result if input._shape else result.squeeze(0)


def _slices(op: str, self: Tensor, dim: int, index: Tensor, source: Tensor) -> list[Any]:
    """The indices of the slices that those of `source` go to."""
    _require_same_dtype(op, self, source)
    indices = _along(op, self, dim, index)
    expected = list(self._shape or (1,))
    expected[len(indices) - 1] = index.numel()
    if list(source._shape or (1,)) != expected:
        raise RuntimeError(f"{op}: source must have shape {expected}, not {list(source._shape)}")
    return indices


def _put_slices(
    op: str, self: Tensor, dim: int, index: Tensor, source: Tensor, add: bool
) -> Tensor:
    return _put(op, self, _slices(op, self, dim, index, source), source, add)


@declare("method")
def index_add_(
    self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    """Add alpha times the slices of `source` to the positions `index` along `dim`."""
    scaled = source if alpha == 1 else (source * alpha).to(source.dtype)
    return _put_slices("index_add", self, dim, index, scaled, True)


@declare("function, method, out")
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    """`index_add_` on a copy."""
    return index_add_(input.clone(), dim, index, source, alpha=alpha)


@declare("function, method, inplace, out")
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Like `index_add`, but what meets is reduced by "prod", "mean", "amax" or "amin"."""
    op = "index_reduce"
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(f"{op}: reduce must be prod, mean, amax or amin, not {reduce!r}")
    *before, index = _slices(op, input, dim, index, source)
    source, dim = _at_least_1d(source), len(before)
    spread = index.long().reshape(len(index), *[1] * (source.ndim - dim - 1)).expand(source._shape)
    rows = _at_least_1d(input)
    result = scatter_reduce(rows, dim, spread, source, reduce, include_self=include_self)
    return result.reshape(input._shape)


@declare("method")
def index_copy_(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Write the slices of `source` to the positions `index` along `dim`."""
    return _put_slices("index_copy", self, dim, index, source, False)


@declare("function, method, out")
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`index_copy_` on a copy."""
    return index_copy_(input.clone(), dim, index, source)


@declare("method")
def index_fill_(self: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """Write `value` to the positions `index` along `dim`."""
    indices = _along("index_fill", self, dim, index)
    if isinstance(value, Tensor) and is_tracked(value):  # which counts each position once
        size = _at_least_1d(self).size(dim)
        table._require_within(index.to_dense(), -size, size - 1, "index_fill")
        indices[-1] = _from_the_front(index.long(), self, dim).unique()
    return _put("index_fill", self, indices, self.new_empty(()).fill_(value), False)


@declare("function, method, out")
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """`index_fill_` on a copy."""
    return index_fill_(input.clone(), dim, index, value)


@declare("function, method")
def index_put_(
    self: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """self[indices] = values, or with `accumulate` += for each time that a position appears."""
    _require_same_dtype("index_put", self, values)
    if self.is_meta and writing.has_meta_mask(indices):
        return writing.write_somewhere(self, values)
    positions: list[Tensor] = []
    for index in arguments.sequence("index_put", "indices", indices, arguments.tensor):
        is_mask = index.dtype in (dtypes.bool_, dtypes.uint8)
        positions += nonzero(index, as_tuple=True) if is_mask else [index]
    return table._index_put_(self, positions, values, accumulate)


@declare("function, method, out")
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`index_put_` on a copy."""
    return index_put_(input.clone(), indices, values, accumulate)


@declare("function, method")
def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements where `mask` is true, as a vector."""
    input, mask = broadcast_tensors(input, arguments.mask("masked_select", "mask", mask))
    return writing.store("masked_select", input[mask], out)


@declare("method, out")
def masked_scatter_(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Write the first elements of `source`, one by one, where `mask` is true."""
    _require_same_dtype("masked_scatter", self, source)
    mask = arguments.mask("masked_scatter", "mask", mask).expand(self._shape)
    if mask.is_meta:
        return writing.write_somewhere(self, source)
    count = int(mask.sum())
    if source.numel() < count:
        raise RuntimeError(f"masked_scatter: {source.numel()} elements cannot fill {count} places")
    self[mask] = source.flatten()[:count]
    return self


@declare("function, method, out")
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter_` on a copy."""
    return masked_scatter_(broadcast_tensors(input, mask)[0].clone(), mask, source)


@declare("function, method, out")
def argwhere(input: Tensor) -> Tensor:
    """The position of each element that is not zero, as a row."""
    return coordinates("argwhere", input)


@declare("function, method")
def nonzero(input: Tensor, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    """The positions of the elements that are not zero: a row each, or a vector a dimension."""
    if as_tuple:
        return coordinates("nonzero", _at_least_1d(input)).unbind(1)
    return writing.store("nonzero", coordinates("nonzero", input), out)


@declare("function, method, out")
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """The first `size` rows of `nonzero`, with rows of `fill_value` if there are fewer."""
    (size,) = arguments.size("nonzero_static", (size,))
    if not input.numel() or not input.ndim:
        return input.new_full((size, input.ndim), fill_value, dtype=dtypes.int64)
    counts = (input != 0).flatten().cumsum(0)
    wanted = table._arange(1, 1, size, dtypes.int64, input.device)
    places = table._searchsorted(counts, wanted, False)
    rows = table._stack(unravel_index(places, input._shape), 1)
    return rows.masked_fill((places == len(counts)).unsqueeze(1), fill_value)
