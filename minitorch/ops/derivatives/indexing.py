"""For the derivatives of gathers and scatters."""

from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.derivatives import viewing
from minitorch.ops.generated import functions as table


def _to_add_to(grad: Tensor, shape: Shape, requests: Requests) -> Tensor:
    whole = viewing.running_sum(requests)
    return grad.new_zeros(shape) if whole is None else whole


def index_backward(
    grad: Tensor, shape: Shape, indices: Sequence[Tensor | None], requests: Requests
) -> Tensor:
    return table._index_put_(_to_add_to(grad, shape, requests), indices, grad, True, "")


def gather_backward(
    grad: Tensor, shape: Shape, dim: int, index: Tensor, requests: Requests
) -> Tensor:
    return table._scatter_(_to_add_to(grad, shape, requests), dim, index, grad, True, "")


def scatter_reduce_backward(
    grad: Tensor,
    self: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
    result: Tensor,
) -> tuple[Tensor, Tensor]:
    def picked(whole: Tensor) -> Tensor:
        return table._gather(whole, dim, index, "")

    def summed(own: Tensor, given: Tensor) -> Tensor:
        return table._scatter_(own.clone(), dim, index, given, True, "")

    takes_part = self.new_ones(self._shape, dtype=dtypes.bool_)
    if not include_self:
        table._scatter_(takes_part, dim, index, takes_part.new_zeros(()), False, "")
    if reduce != "prod":  # ties share the gradient
        own_wins = self == result if include_self else takes_part
        wins = src == picked(result)
        shares = grad / summed(own_wins.long(), wins.long()).clamp_min(1)
        return shares.where(own_wins, 0), picked(shares).where(wins, 0)

    # Zeros cannot be divided out, so they are kept apart. Where one is left among the other
    # factors, the sum of the zeros stands for it, since that has its slope.
    own = self.where(takes_part, 1)
    own_safe, safe = own.masked_fill(own == 0, 1), src.masked_fill(src == 0, 1)
    product = grad * table._scatter_reduce(own_safe, dim, index, safe, "prod", True)
    count = summed((own == 0).long(), (src == 0).long())
    zeros = summed(own.where(own == 0, 0), src.where(src == 0, 0))

    def of_others(factor: Tensor, product: Tensor, count: Tensor, zeros: Tensor) -> Tensor:
        is_zero = factor == 0
        left = count - is_zero.long()
        zero = (zeros - factor.where(is_zero, 0)).where(left == 1, 0)
        return product / factor.masked_fill(is_zero, 1) * zero.where(left > 0, 1)

    return (
        of_others(own, product, count, zeros).where(takes_part, 0),
        of_others(src, picked(product), picked(count), picked(zeros)),
    )


def embedding_backward(
    grad: Tensor,
    shape: Shape,
    indices: Tensor,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
    sparse: bool,
    requests: Requests,
) -> Tensor:
    rows, values = indices.to_dense(), grad.to_dense(masked_grad=False)
    sparse = sparse and not grad.is_meta  # which has only strided tensors
    if sparse or scale_grad_by_freq:
        rows, values = rows.reshape(-1).long(), values.reshape(rows.numel(), shape[1])
    if padding_idx is not None and not sparse:
        values = values.masked_fill((rows == padding_idx).unsqueeze(-1), 0)
    elif padding_idx is not None:
        (kept,) = (rows != padding_idx).nonzero(as_tuple=True)
        rows, values = rows[kept], values[kept]
    if scale_grad_by_freq:
        ordered = rows.sort().values
        first, end = (table._searchsorted(ordered, rows, right) for right in (False, True))
        values = values / (end - first).unsqueeze(1)
    if sparse:  # one entry for each lookup, in their order
        return table._sparse_coo(rows.unsqueeze(0), values.clone(), shape, False)
    return index_backward(values, shape, (rows,), requests)
