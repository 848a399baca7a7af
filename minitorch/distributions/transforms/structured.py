"""Transforms from free numbers to vectors and matrices with a structure."""

from collections.abc import Sequence

from minitorch import linalg, ops
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.transforms.base import Transform
from minitorch.distributions.transforms.pointwise import TanhTransform, inside_unit_interval
from minitorch.distributions.utils import _triangle_side, tril_matrix_to_vec, vec_to_tril_matrix
from minitorch.ops.generated.functions import logsigmoid


def _last_size(transform: Transform, shape: Sequence[int]) -> int:
    if not shape:
        raise ValueError(f"{transform} needs a last dimension, but got a single number")
    return shape[-1]


def _sums_before(terms: Tensor) -> Tensor:
    """Along the last dimension, the sums of none of the terms, of the first one, and so on."""
    return ops.cat([terms.new_zeros(*terms.shape[:-1], 1), terms.cumsum(-1)], -1)


def _sums_after(terms: Tensor) -> Tensor:
    return _sums_before(terms.flip(-1))[..., :-1].flip(-1)


class SoftmaxTransform(Transform):
    """y = softmax(x) along the last dimension. It is not one to one: its inverse is log(y)."""

    domain, codomain, _compared = constraints.real_vector, constraints.simplex, ()

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return Size((*shape[:-1], _last_size(self, shape)))

    inverse_shape = forward_shape


class StickBreakingTransform(Transform):
    """From K numbers to K + 1 shares of 1. Each number decides a share of what is left."""

    bijective, _compared = True, ()
    domain, codomain = constraints.real_vector, constraints.simplex

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        """They make zeros give equal shares."""
        return ops.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        logits = x - self._offsets(x)
        taken = ops.cat([logsigmoid(logits), x.new_zeros(*x.shape[:-1], 1)], -1)
        return inside_unit_interval((taken + _sums_before(logsigmoid(-logits))).softmax(-1))

    def _inverse(self, y: Tensor) -> Tensor:
        y = inside_unit_interval(y)
        logits = y[..., :-1].log() - _sums_after(y)[..., :-1].log()
        return logits + self._offsets(logits)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (logsigmoid(self._offsets(x) - x) + y[..., :-1].log()).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return Size((*shape[:-1], _last_size(self, shape) + 1))

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return Size((*shape[:-1], _last_size(self, shape) - 1))


class LowerCholeskyTransform(Transform):
    """The lower triangle of a square matrix, with `exp` of its diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky
    _compared = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """L @ L.mT, for the L that `LowerCholeskyTransform` gives."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite
    _compared = ()

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(linalg.cholesky(y))


class CorrCholeskyTransform(Transform):
    """From D (D - 1) / 2 numbers to the Cholesky factor of a D by D correlation matrix.

    Along a row, each number's tanh is a signed share of the length that is left.
    """

    bijective, _compared = True, ()
    domain, codomain = constraints.real_vector, constraints.corr_cholesky

    @staticmethod
    def _log_slopes_and_lengths(x: Tensor) -> tuple[Tensor, Tensor]:
        slopes = TanhTransform().log_abs_det_jacobian(x, x)  # log(1 - tanh(x)^2)
        return slopes, _sums_before(vec_to_tril_matrix(slopes, -1))[..., :-1] / 2

    def _call(self, x: Tensor) -> Tensor:
        shares = vec_to_tril_matrix(x.tanh(), -1)
        identity = ops.eye(shares.shape[-1], dtype=x.dtype, device=x.device)
        return (shares + identity) * self._log_slopes_and_lengths(x)[1].exp()

    def _inverse(self, y: Tensor) -> Tensor:
        rest = tril_matrix_to_vec(_sums_after(y.square()), -1).sqrt()
        return (tril_matrix_to_vec(y, -1) / rest).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        slopes, lengths = self._log_slopes_and_lengths(x)
        return (slopes + tril_matrix_to_vec(lengths, -1)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        side = _triangle_side(_last_size(self, shape), -1)
        return Size((*shape[:-1], side, side))

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        if len(shape) < 2 or shape[-2] != shape[-1]:
            raise ValueError(f"{self} gives square matrices, not the shape {list(shape)}")
        return Size((*shape[:-2], shape[-1] * (shape[-1] - 1) // 2))
