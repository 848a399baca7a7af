"""The distribution over 0 and 1."""

import math
from collections.abc import Sequence

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import TrialOdds
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.ops.generated import functions as table


class Bernoulli(TrialOdds, ExponentialFamily):
    """1 with probability `probs`, or sigmoid(`logits`), and otherwise 0."""

    has_enumerate_support = True
    support = constraints.boolean
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    _natural_params = property(lambda self: (self.logits,))
    _mean_carrier_measure = 0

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

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = ops.arange(2, dtype=self.probs.dtype, device=self.probs.device)
        return self._enumerated(values, expand)

    def _cross_entropy(self, target: Tensor) -> Tensor:
        return table._binary_cross_entropy_with_logits(self.logits, target, target.new_ones(()))

    def _log_normalizer(self, logits: Tensor) -> Tensor:
        return -table.logsigmoid(-logits)
