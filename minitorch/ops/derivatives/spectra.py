"""For the derivatives of orthogonal factors, singular values, eigenvalues and the exponential."""

from minitorch.core import dtypes
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.derivatives.solving import _from_blocks, _identity, _over_triangle
from minitorch.ops.generated import functions as table


def _or_zeros(grad: Tensor | None, result: Tensor) -> Tensor:
    return result.new_zeros(result._shape) if grad is None else grad


def _over_gaps(turns: Tensor, values: Tensor) -> Tensor:
    """turns[i, j] / (values[j] - values[i]), with zeros on the diagonal."""
    is_diagonal = _identity(turns)
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(is_diagonal, 1)
    return (turns / gaps).masked_fill(is_diagonal, 0)


def _skew(matrix: Tensor) -> Tensor:
    return matrix - matrix.mH


def qr_backward(of_q: Tensor | None, of_r: Tensor | None, q: Tensor, r: Tensor) -> Tensor:
    side, columns = r._shape[-2:]
    if side > columns:
        raise RuntimeError(
            "linalg.qr: the complete factors of a tall matrix are not unique, and have no "
            "derivative. Use mode='reduced'."
        )
    of_q, of_r = _or_zeros(of_q, q), _or_zeros(of_r, r)
    if side < columns:  # the columns beyond the square are only turned by q
        of_q = of_q + q @ (r[..., side:] @ of_r[..., side:].mH)
        of_square = qr_backward(of_q, of_r[..., :side], q, r[..., :side])
        return table._cat([of_square, q @ of_r[..., side:]], q.ndim - 1)
    inner = r @ of_r.mH - of_q.mH @ q
    lower = inner.tril() + inner.tril(-1)
    return _over_triangle(of_q + q @ ((lower + lower.mH) * 0.5), r.mH, upper=False)


def svd_backward(
    of_u: Tensor | None,
    of_values: Tensor | None,
    of_vh: Tensor | None,
    u: Tensor,
    values: Tensor,
    vh: Tensor,
) -> Tensor:
    """The vectors turn within their span, and out of it. Those that have no value are arbitrary."""
    side, row, column = values._shape[-1], values.unsqueeze(-2), values.unsqueeze(-1)
    u, vh = u[..., :side], vh[..., :side, :]
    terms = [] if of_values is None else [(u * of_values.unsqueeze(-2)) @ vh]
    if of_u is not None:
        turn = u.mH @ of_u[..., :side]
        inner = _over_gaps(_skew(turn) * row, values * values)
        if u.is_complex():  # the phase of each pair of vectors
            inner = inner + _skew(turn) * _identity(turn) / (2 * row)
        terms.append(u @ inner @ vh)
        if u._shape[-2] > side:
            terms.append((of_u[..., :side] - u @ turn) / row @ vh)
    if of_vh is not None:
        turn = vh @ of_vh[..., :side, :].mH
        terms.append(u @ _over_gaps(_skew(turn) * column, values * values) @ vh)
        if vh._shape[-1] > side:
            terms.append(u / row @ (of_vh[..., :side, :] - turn.mH @ vh))
    return sum(terms[1:], start=terms[0])


def eigh_backward(
    of_values: Tensor | None, of_vectors: Tensor | None, values: Tensor, vectors: Tensor
) -> Tensor:
    left = vectors * _or_zeros(of_values, values).unsqueeze(-2)
    if of_vectors is not None:
        left = left + vectors @ _over_gaps(_skew(vectors.mH @ of_vectors) * 0.5, values)
    return left @ vectors.mH


def eig_backward(
    of_values: Tensor | None,
    of_vectors: Tensor | None,
    values: Tensor,
    vectors: Tensor,
    dtype: dtypes.dtype,
) -> Tensor:
    inner = _or_zeros(of_values, values).diag_embed()
    if of_vectors is not None:  # which keep their length of 1
        stretch = (vectors.conj() * of_vectors).sum(-2, True).real
        inner = inner + _over_gaps(vectors.mH @ (of_vectors - vectors * stretch), values.conj())
    result = table._solve(vectors.mH, inner @ vectors.mH, "the derivative of linalg.eig")[0]
    return result if dtype.is_complex else result.real


def pinv_backward(grad: Tensor, a: Tensor, pinv: Tensor) -> Tensor:
    """For changes that keep the rank. Each square product has the smaller of the two sizes."""
    if a._shape[-2] < a._shape[-1]:
        return pinv_backward(grad.mH, a.mH, pinv.mH).mH
    inner = pinv @ grad.mH
    within = pinv.mH @ (_skew(inner) - inner @ (pinv @ a))
    return within + (grad.mH - a @ inner) @ (pinv @ pinv.mH)


def lstsq_backward(
    grad: Tensor, a: Tensor, b: Tensor, rtol: Tensor, requests: Requests
) -> tuple[Tensor | None, Tensor]:
    pinv = table._pinv(a, rtol * 0, rtol, False)
    return pinv_backward(grad @ b.mH, a, pinv) if requests[0].wanted else None, pinv.mH @ grad


def matrix_exp_backward(grad: Tensor, input: Tensor) -> Tensor:
    side, adjoint = input._shape[-1], input.mH
    doubled = _from_blocks((adjoint, grad), (grad.new_zeros(grad._shape), adjoint))
    return table._matrix_exp(doubled)[..., :side, side:]
