"""The distribution over 0 and 1."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import away_from_ends, derived, either
from minitorch.distributions.distribution import Distribution, broadcast_all
from minitorch.ops.generated import functions as table


class Bernoulli(Distribution):
    """1 with probability `probs`, or sigmoid(`logits`), and otherwise 0."""

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(either("Bernoulli", probs, logits))
        setattr(self, "logits" if probs is None else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)

    probs = derived(lambda self: self.logits.sigmoid())
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))

    @derived
    def logits(self) -> Tensor:
        """log(p / (1 - p))"""
        probs = away_from_ends(self.probs)
        return probs.log() - (-probs).log1p()

    @property
    def mode(self) -> Tensor:
        """The likelier outcome. NaN for a tie."""
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)

    def _cross_entropy(self, target: Tensor) -> Tensor:
        return table._binary_cross_entropy_with_logits(self.logits, target, target.new_ones(()))
