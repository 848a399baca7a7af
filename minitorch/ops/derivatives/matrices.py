"""For the derivatives of factorisations."""

import math

from minitorch.core.tensor import Tensor


def cholesky_backward(grad: Tensor, factor: Tensor) -> Tensor:
    lower, undo = (factor.mT @ grad).tril(), factor.inverse()
    return undo.mT @ ((lower + lower.tril(-1).mT) / 2) @ undo


def svd_backward(
    grad_s: Tensor | None,
    grad_u: Tensor | None,
    grad_vh: Tensor | None,
    s: Tensor,
    u: Tensor,
    vh: Tensor,
) -> Tensor:
    """The singular vectors get a gradient only in a second derivative of the values."""
    row, column = s.unsqueeze(-2), s.unsqueeze(-1)
    terms = [] if grad_s is None else [(u * grad_s.unsqueeze(-2)) @ vh]
    gaps = row * row - column * column
    gaps = gaps.masked_fill(gaps == 0, math.inf)
    if grad_u is not None:  # the vectors turn within their span, and out of it
        turn = u.mT @ grad_u
        terms.append(u @ ((turn - turn.mT) / gaps * row) @ vh)
        if u._shape[-2] > u._shape[-1]:
            terms.append((grad_u - u @ turn) / row @ vh)
    if grad_vh is not None:
        turn = vh @ grad_vh.mT
        terms.append(u @ ((turn - turn.mT) / gaps * column) @ vh)
        if vh._shape[-1] > vh._shape[-2]:
            terms.append(u / row @ (grad_vh - turn.mT @ vh))
    return sum(terms[1:], start=terms[0])
