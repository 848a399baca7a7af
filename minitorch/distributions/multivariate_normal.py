"""The normal distribution over vectors."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch import linalg, ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution


class MultivariateNormal(Distribution):
    """The Gaussian with mean `loc` and a covariance, its inverse or its Cholesky factor."""

    has_rsample = True
    arg_constraints: ClassVar = {"loc": constraints.real, "scale_tril": constraints.lower_cholesky}
    support = constraints.real

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [m for m in (covariance_matrix, precision_matrix, scale_tril) if m is not None]
        if len(given) != 1 or loc.ndim < 1 or given[0].shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(
                "MultivariateNormal takes vectors, and square matrices of their size as one of "
                "`covariance_matrix`, `precision_matrix` and `scale_tril`, but got "
                f"{list(loc.shape)} and {[list(matrix.shape) for matrix in given]}"
            )
        if scale_tril is None:
            try:
                scale_tril = linalg.cholesky(
                    given[0] if precision_matrix is None else linalg.inv(precision_matrix)
                )
            except linalg.LinAlgError as error:
                raise ValueError(f"MultivariateNormal: {error}") from None
        batch = ops.broadcast_shapes(loc.shape[:-1], scale_tril.shape[:-2])
        self.loc, self.scale_tril = loc.expand(*batch, -1), scale_tril.expand(*batch, -1, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)

    mean = mode = property(lambda self: self.loc)
    variance = property(lambda self: self.scale_tril.square().sum(-1))
    covariance_matrix = property(lambda self: self.scale_tril @ self.scale_tril.mT)
    precision_matrix = property(lambda self: linalg.inv(self.covariance_matrix))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (self.scale_tril @ noise.unsqueeze(-1)).squeeze(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        noise = linalg.inv(self.scale_tril) @ (value - self.loc).unsqueeze(-1)
        return -noise.square().sum((-2, -1)) / 2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() + self.event_shape[0] / 2

    def _log_normaliser(self) -> Tensor:
        return (self.scale_tril.diagonal(0, -2, -1) * math.sqrt(2 * math.pi)).log().sum(-1)
