"""For the derivatives of ops on sparse tensors."""

from collections.abc import Sequence

from minitorch.core import shapes
from minitorch.core.modes import mode
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table
from minitorch.rules.indexing import place_of_indices


def on_pattern(values: Tensor, pattern: Tensor) -> Tensor:
    """A sparse tensor with these values at the indices of `pattern`."""
    indices, shape = pattern._indices(), pattern._shape
    return table._sparse_coo(indices, values.clone(), shape, pattern.is_coalesced())


def with_masked_grad(sparse: Tensor) -> Tensor:
    """The same entries, through which a gradient passes only where they are."""
    sparse = sparse.to_sparse().coalesce()
    return table._sparse_coo(sparse.indices(), sparse.values(), sparse._shape, True)


def sampled_product(grad: Tensor, sparse: Tensor, other: Tensor) -> Tensor:
    """grad @ other.T, only where `sparse` has entries."""
    pattern = sparse.detach().to_sparse().coalesce()
    if other.layout.is_sparse:
        return table._sparse_mm(grad, other.to_sparse().t()).sparse_mask(pattern)
    grad = grad.to_dense(masked_grad=False)
    rows, *columns = pattern._indices()
    return on_pattern(
        (grad[rows] * other[columns[0]]).sum(1) if columns else grad[rows] @ other.T, pattern
    )


def right_factor_backward(grad: Tensor, left: Tensor, right: Tensor) -> Tensor:
    flipped = left.to_sparse().t()
    if right.layout.is_sparse:
        return table._sparse_mm(flipped, grad).sparse_mask(right.to_sparse())
    return table._sparse_mm(flipped, grad.to_dense(masked_grad=False))


def stays_sparse(source: Spec) -> bool:
    """Whether a part's gradient goes back as entries. A second derivative needs its zeros too."""
    return source.layout.is_sparse and not mode.grad_enabled


def _entries_of(grad: Tensor) -> tuple[list[Tensor], Tensor]:
    """The positions along each dimension, and the values."""
    entries = table._to_sparse(grad if grad.ndim else grad[None], max(grad.ndim, 1))
    return list(entries._indices()), entries._values()


def sparse_slice_backward(grad: Tensor, source: Spec, dim: int, start: int, step: int) -> Tensor:
    positions, values = _entries_of(grad)
    positions[dim] = positions[dim] * step + start
    return table._sparse_coo(table._stack(positions, 0), values, source.shape, False)


def sparse_select_backward(grad: Tensor, source: Spec, dim: int, index: int) -> Tensor:
    return sparse_slice_backward(grad.unsqueeze(dim), source, dim, index % source.shape[dim], 1)


def sparse_index_backward(grad: Tensor, source: Spec, indices: Sequence[Tensor | None]) -> Tensor:
    given = {dim: index.to_dense() for dim, index in enumerate(indices) if index is not None}
    grid = shapes.broadcast("index", *[index._shape for index in given.values()])
    first, (positions, values) = place_of_indices(list(given)), _entries_of(grad)
    picks = tuple(positions[first : first + len(grid)])
    rest = iter(positions[:first] + positions[first + len(grid) :])
    origins = [
        given[dim].expand(grid)[picks].long().expand(len(values)) % size
        if dim in given
        else next(rest)
        for dim, size in enumerate(source.shape)
    ]
    return table._sparse_coo(table._stack(origins, 0), values, source.shape, False)
