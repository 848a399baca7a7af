"""Reading and writing at positions that tensors give."""

from collections.abc import Sequence

from minitorch.core import dtypes, shapes
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like

Indices = Sequence[Spec | None]


def _indexed_shape(self: Spec, indices: Indices) -> Shape:
    """The indices' shape stands in place of their dimensions, or first if those lie apart."""
    dims = [dim for dim, index in enumerate(indices) if index is not None]
    try:
        picked = shapes.broadcast("index", *[index.shape for index in indices if index is not None])
    except RuntimeError as error:
        raise IndexError(f"shape mismatch of the indexing tensors in {error}") from None
    rest = [size for dim, size in enumerate(self.shape) if dim not in dims]
    place = dims[0] if dims and dims[-1] - dims[0] < len(dims) else 0
    return (*rest[:place], *picked, *rest[place:])


def index(self: Spec, indices: Indices) -> Spec:
    return like(self, _indexed_shape(self, indices))


def index_put(self: Spec, indices: Indices, values: Spec, accumulate: bool) -> None:
    shape, given = _indexed_shape(self, indices), values.shape
    while len(given) > len(shape) and given[0] == 1:
        given = given[1:]
    if not shapes.expands_to(given, shape):
        raise RuntimeError(
            f"index_put_: shape mismatch: values of shape {list(values.shape)} cannot be broadcast "
            f"to the indexed shape {list(shape)}"
        )


def argsort(self: Spec, dim: int, descending: bool, count: int) -> Spec:
    shape = tuple([count if d == dim else size for d, size in enumerate(self.shape)])
    return like(self, shape, dtypes.int64)


def searchsorted(boundaries: Spec, values: Spec, right: bool) -> Spec:
    return like(values, None, dtypes.int64)


def embedding(
    weight: Spec, indices: Spec, padding_idx: int | None, scale: bool, sparse: bool
) -> Spec:
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: 'weight' must be 2-D, but has shape {weight.shape}")
    if indices.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(
            f"embedding: indices must be int64 or int32, not {indices.dtype}. Use .long()."
        )
    return like(weight, (*indices.shape, weight.shape[1]))
