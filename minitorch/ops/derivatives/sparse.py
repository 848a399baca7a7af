"""For the derivatives of ops on sparse tensors."""

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def on_pattern(values: Tensor, pattern: Tensor) -> Tensor:
    """A sparse tensor with these values at the indices of `pattern`."""
    indices, shape = pattern._indices(), pattern._shape
    return table._sparse_coo(indices, values.clone(), shape, pattern.is_coalesced())


def with_masked_grad(sparse: Tensor) -> Tensor:
    """The same entries, through which a gradient passes only where they are."""
    sparse = sparse.coalesce()
    return table._sparse_coo(sparse.indices(), sparse.values(), sparse._shape, True)


def sampled_product(grad: Tensor, sparse: Tensor, dense: Tensor) -> Tensor:
    """grad @ dense.T, only where `sparse` has entries."""
    pattern = sparse.detach().coalesce()
    rows, *columns = pattern._indices()
    return on_pattern(
        (grad[rows] * dense[columns[0]]).sum(1) if columns else grad[rows] @ dense.T, pattern
    )
