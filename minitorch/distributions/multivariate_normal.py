"""Normal distributions over vectors."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch import linalg, ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._matrices import (
    SCALE_CONSTRAINTS,
    Scaled,
    identity_like,
    log_diagonal,
    on_vectors,
    solve_lower,
)
from minitorch.distributions.utils import _random, lazy_property


class _Gaussian(Scaled):
    has_rsample, support = True, constraints.real_vector
    mean = mode = property(lambda self: self.loc)
    loc: Tensor
    _squared_distance: Any  # of offsets from the mean: x.T @ precision @ x

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -self._squared_distance(value - self.loc) / 2 - self._log_volume()

    def entropy(self) -> Tensor:
        return (self._log_volume() + self.event_shape[0] / 2).expand(self.batch_shape)

    def _log_volume(self) -> Tensor:
        return self._half_log_det() + self.event_shape[0] * math.log(2 * math.pi) / 2

    def _spread(self, factor: Tensor, sample_shape: Sequence[int]) -> Tensor:
        noise = _random(self.loc, (*sample_shape, *self.batch_shape, factor.shape[-1]), "normal_")
        return self.loc + on_vectors(ops.matmul, factor, noise)


class MultivariateNormal(_Gaussian):
    """The Gaussian with mean `loc` (..., D) and a covariance, its inverse or Cholesky factor."""

    arg_constraints: ClassVar = {"loc": constraints.real_vector, **SCALE_CONSTRAINTS}
    variance = property(
        lambda self: self._unbroadcasted_scale_tril.square().sum(-1).expand_as(self.loc)
    )

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        form, matrix = self._given_scale(covariance_matrix, precision_matrix, scale_tril)
        if loc.shape[-1:] != matrix.shape[-1:]:
            raise ValueError(
                f"MultivariateNormal: loc of {loc.shape} does not fit {form} of {matrix.shape}"
            )
        batch = ops.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)
        self._set_scale(form, matrix)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._spread(self._unbroadcasted_scale_tril, sample_shape)

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        return on_vectors(solve_lower, self._unbroadcasted_scale_tril, offsets).square().sum(-1)


class LowRankMultivariateNormal(_Gaussian):
    """The Gaussian with covariance cov_factor @ cov_factor.mT + diag(cov_diag).

    `loc` and `cov_diag` are (..., D), and `cov_factor` is (..., D, R). Samples, densities and
    the entropy take time in proportion to D.
    """

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    variance = property(
        lambda self: (self._factor.square().sum(-1) + self._diag).expand_as(self.loc)
    )
    covariance_matrix = property(lambda self: self._for_batch(self._covariance()))
    scale_tril = property(lambda self: self._for_batch(self._unbroadcasted_scale_tril))
    _unbroadcasted_scale_tril = lazy_property(lambda self: linalg.cholesky(self._covariance()))

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event = loc.shape[-1:]
        try:
            batch = ops.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError as error:
            raise ValueError(f"LowRankMultivariateNormal: {error}") from None
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            raise ValueError(
                "LowRankMultivariateNormal takes the shapes (..., D), (..., D, R) and (..., D), "
                f"but got {list(loc.shape)}, {list(cov_factor.shape)} and {list(cov_diag.shape)}"
            )
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        super().__init__(batch, event, validate_args)
        self._factor, self._diag = cov_factor, cov_diag
        # By Woodbury's identity, the precision is diag(1 / cov_diag) - correction.mT @ correction.
        scaled = cov_factor.mT / cov_diag.unsqueeze(-2)
        self._capacitance_tril = linalg.cholesky(scaled @ cov_factor + identity_like(cov_factor))
        self._correction = solve_lower(self._capacitance_tril, scaled)

    @property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        correction = self._correction.mT @ self._correction
        return self._for_batch((1 / self._diag).diag_embed() - correction)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        correlated = self._spread(self._factor, sample_shape)
        return correlated + self._diag.sqrt() * ops.randn_like(correlated)

    def _covariance(self) -> Tensor:
        return self._factor @ self._factor.mT + self._diag.diag_embed()

    def _squared_distance(self, offsets: Tensor) -> Tensor:
        correction = on_vectors(ops.matmul, self._correction, offsets)
        return (offsets.square() / self._diag).sum(-1) - correction.square().sum(-1)

    def _half_log_det(self) -> Tensor:
        return log_diagonal(self._capacitance_tril).sum(-1) + self._diag.log().sum(-1) / 2
