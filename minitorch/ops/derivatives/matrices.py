"""For the derivatives of matrix products and factorisations."""

import math

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def transposed_product(a: Tensor, b: Tensor, rank: int, requests: Requests) -> Tensor:
    """a.mT @ b; for a result of rank 2, with all leading dimensions taken as rows."""
    if rank == 2:
        a, b = (
            x if x.ndim == 2 else x.reshape(math.prod(x._shape[:-1]), x._shape[-1]) for x in (a, b)
        )
    return table._mm(a.transpose(a.ndim - 2, a.ndim - 1), b, requests)


def cholesky_backward(grad: Tensor, factor: Tensor) -> Tensor:
    lower, undo = (factor.mT @ grad).tril(), factor.inverse()
    return undo.mT @ ((lower + lower.tril(-1).mT) / 2) @ undo
