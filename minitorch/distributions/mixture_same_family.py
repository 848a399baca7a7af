"""Mixtures."""

from collections.abc import Sequence
from typing import Any

from minitorch import ops
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.categorical import Categorical
from minitorch.distributions.distribution import Distribution


class MixtureSameFamily(Distribution):
    """A sample of one of K components, which a `Categorical` of K classes picks.

    The components lie along the last batch dimension of `component_distribution`.
    """

    mixture_distribution = property(lambda self: self._mixture_distribution)
    component_distribution = property(lambda self: self._component_distribution)
    support = constraints.dependent_property(
        lambda self: constraints.MixtureSameFamilyConstraint(self.component_distribution.support)
    )
    mean = property(lambda self: self._average(self.component_distribution.mean))
    _dim = property(lambda self: -1 - len(self.event_shape))  # of the components, in a sample

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        choice, components = mixture_distribution, component_distribution
        if not (isinstance(choice, Categorical) and isinstance(components, Distribution)):
            raise ValueError(
                "MixtureSameFamily takes a Categorical and a Distribution, but got a "
                f"{type(choice).__name__} and a {type(components).__name__}"
            )
        weights, batch = choice.param_shape, components.batch_shape
        sizes = zip(reversed(weights), reversed(batch), strict=False)
        if weights[-1:] != batch[-1:] or any(a != b and 1 not in (a, b) for a, b in sizes):
            raise ValueError(
                f"MixtureSameFamily: weights of {weights} do not fit components of {batch}"
            )
        self._mixture_distribution, self._component_distribution = choice, components
        batch = ops.broadcast_shapes(weights, batch)
        super().__init__(batch[:-1], components.event_shape, validate_args)

    @property
    def variance(self) -> Tensor:
        """The mean of the components' variances, plus the variance of their means."""
        components = self.component_distribution
        offsets = components.mean - self.mean.unsqueeze(self._dim)
        return self._average(components.variance + offsets.square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        choice, components = self._expanded_parts(self.batch_shape).values()
        chosen, candidates = choice.sample(sample_shape), components.sample(sample_shape)
        chosen = chosen.reshape(*chosen.shape, *[1] * -self._dim)
        return candidates.take_along_dim(chosen, self._dim).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        each = self.component_distribution.log_prob(value.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        each = self.component_distribution.cdf(value.unsqueeze(self._dim))
        return (each * self.mixture_distribution.probs).sum(-1)

    def _average(self, each: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        return (each * weights.reshape(*weights.shape, *[1] * len(self.event_shape))).sum(self._dim)

    def _expanded_parts(self, batch_shape: Size) -> dict[str, Any]:
        choice, components = self.mixture_distribution, self.component_distribution
        if components.batch_shape[:-1] != batch_shape:
            components = components.expand(batch_shape + components.batch_shape[-1:])
        return {
            "_mixture_distribution": choice.expand(batch_shape),
            "_component_distribution": components,
        }

    def __repr__(self) -> str:
        return f"MixtureSameFamily({self.mixture_distribution}, {self.component_distribution})"
