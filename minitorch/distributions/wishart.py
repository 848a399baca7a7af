"""Distributions over covariance and correlation matrices."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import all_samples
from minitorch.distributions import constraints
from minitorch.distributions._matrices import SCALE_CONSTRAINTS, Scaled, log_diagonal
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.gamma import Beta, Chi2
from minitorch.distributions.utils import _random, broadcast_all, vec_to_tril_matrix


def _up_to(count: int, like: Tensor) -> Tensor:
    return ops.arange(count, dtype=like.dtype, device=like.device)


class Wishart(Scaled, ExponentialFamily):
    """(..., D, D) matrices: the sum of `df` outer products of normal vectors of this covariance."""

    has_rsample, support = True, constraints.positive_definite
    mean = property(lambda self: self.df[..., None, None] * self.covariance_matrix)
    _size = property(lambda self: self.event_shape[0])
    _natural_params = property(lambda self: (-self.precision_matrix / 2, self._excess / 2))
    _excess = property(lambda self: self.df - self._size - 1)
    _mean_carrier_measure = 0

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        form, matrix = self._given_scale(covariance_matrix, precision_matrix, scale_tril)
        df = ops.as_tensor(df, dtype=matrix.dtype, device=matrix.device)
        self.df = df.expand(ops.broadcast_shapes(df.shape, matrix.shape[:-2]))
        super().__init__(self.df.shape, matrix.shape[-2:], validate_args)
        self._set_scale(form, matrix)

    @property
    def arg_constraints(self) -> dict[str, Any]:
        """`df` must exceed D - 1."""
        return {**SCALE_CONSTRAINTS, "df": constraints.greater_than(self._size - 1)}

    @property
    def mode(self) -> Tensor:
        """NaN unless `df` exceeds D + 1."""
        factor = self._excess.where(self._excess > 0, math.nan)
        return factor[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        """That of each entry."""
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        products = diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        return self.df[..., None, None] * (self.covariance_matrix.square() + products)

    def rsample(
        self, sample_shape: Sequence[int] = (), max_try_correction: int | None = None
    ) -> Tensor:
        """A matrix that rounding has made singular is drawn again, by default up to 10 times."""
        sample = self._draw(sample_shape)
        for _ in range(10 if max_try_correction is None else max_try_correction):
            is_valid = self.support.check(sample.detach())
            if sample.is_meta or all_samples(is_valid).all():
                break
            sample = sample.where(is_valid[..., None, None], self._draw(sample_shape))
        return sample

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        """Bartlett's decomposition gives the Cholesky factor of a sample for the identity."""
        freedom = self.df.unsqueeze(-1) - _up_to(self._size, self.df)
        diagonal = Chi2(freedom, validate_args=False).rsample(sample_shape).sqrt()
        below = _random(diagonal, (*diagonal.shape[:-1], math.comb(self._size, 2)), "normal_")
        standard = diagonal.diag_embed() + vec_to_tril_matrix(below, -1)
        factor = self._unbroadcasted_scale_tril @ standard
        return factor @ factor.mT

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        trace = (self.precision_matrix * value).sum((-2, -1))
        log_volume = self._log_volume(self.df / 2, 2 * self._half_log_det())
        return (self._excess * value.slogdet()[1] - trace) / 2 - log_volume

    def _log_volume(self, half_df: Tensor, log_det: Tensor) -> Tensor:
        return half_df * (log_det + self._size * math.log(2)) + half_df.mvlgamma(self._size)

    def _log_normalizer(self, matrix: Tensor, power: Tensor) -> Tensor:
        return self._log_volume(power + (self._size + 1) / 2, -(-2 * matrix).slogdet()[1])


class LKJCholesky(Distribution):
    """Cholesky factors of `dim` by `dim` correlation matrices C, by det(C)^(concentration - 1)."""

    arg_constraints: ClassVar = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be 2 or more, but is {dim}")
        self.dim, (self.concentration,) = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _rows(self) -> Beta:
        """For each row after the first, the squared length of its part before the diagonal."""
        half = (_up_to(self.dim - 1, self.concentration) + 1) / 2
        return Beta(half, self.concentration.unsqueeze(-1) + (self.dim - 1) / 2 - half, False)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        squares = self._rows().sample(sample_shape)
        noise = _random(squares, self._extended_shape(sample_shape), "normal_").tril(-1)[..., 1:, :]
        rows = noise * (squares / noise.square().sum(-1)).sqrt().unsqueeze(-1)
        below = ops.cat([ops.zeros_like(rows[..., :1, :]), rows], -2)
        diagonal = ops.cat([ops.ones_like(squares[..., :1]), (1 - squares).sqrt()], -1)
        return below + diagonal.diag_embed()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        a, b = self._rows()._natural_params
        log_volumes = a * math.log(math.pi) + b.lgamma() - (a + b).lgamma()
        return (2 * (b - 1) * log_diagonal(value)[..., 1:] - log_volumes).sum(-1)
