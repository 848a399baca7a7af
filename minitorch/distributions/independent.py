"""Joint distributions of independent parts."""

from collections.abc import Sequence
from typing import Any

from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.utils import _sum_rightmost


class Independent(Distribution):
    """Takes the last batch dimensions of a distribution as one event, whose `log_prob` is a sum."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch_shape = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch_shape):
            raise ValueError(
                f"Independent cannot take {reinterpreted_batch_ndims} dimensions from {batch_shape}"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        shape, kept = self.base_dist._extended_shape(), len(batch_shape) - reinterpreted_batch_ndims
        super().__init__(shape[:kept], shape[kept:], validate_args)

    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)
    has_rsample = property(lambda self: self.base_dist.has_rsample)
    has_enumerate_support = property(
        lambda self: self.base_dist.has_enumerate_support and not self.reinterpreted_batch_ndims
    )
    support = constraints.dependent_property(
        lambda self: constraints.in_events(self.base_dist.support, len(self.event_shape))
    )

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._joint(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._joint(self.base_dist.entropy())

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise self._lacks("enumerate_support over several parts")
        return self.base_dist.enumerate_support(expand)

    def _expanded_parts(self, batch_shape: Size) -> dict[str, Any]:
        joined = self.event_shape[: self.reinterpreted_batch_ndims]
        return {"base_dist": self.base_dist.expand(batch_shape + joined)}

    def _joint(self, terms: Tensor) -> Tensor:
        return _sum_rightmost(terms, self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
