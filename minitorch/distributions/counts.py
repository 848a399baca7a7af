"""Distributions over the whole numbers from 0."""

from collections.abc import Sequence
from typing import ClassVar

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import CountedTrialOdds, TrialOdds, weighted
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.utils import _random, broadcast_all
from minitorch.ops.variates import _standard_gamma, binomial, poisson


class Poisson(ExponentialFamily):
    """The number of events in a time in which `rate` of them are expected."""

    arg_constraints: ClassVar = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    mean = variance = property(lambda self: self.rate)
    mode = property(lambda self: self.rate.floor())
    _natural_params = property(lambda self: (self.rate.log(),))

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return value.xlogy(self.rate) - self.rate - (value + 1).lgamma()

    def _log_normalizer(self, log_rate: Tensor) -> Tensor:
        return log_rate.exp()


class Binomial(CountedTrialOdds):
    """The successes in `total_count` trials, each with probability `probs` or sigmoid(`logits`)."""

    has_enumerate_support = True
    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative_integer,
        **TrialOdds.arg_constraints,
    }
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.total_count),
        is_discrete=True,
        event_dim=0,
    )
    mean = property(lambda self: self.total_count * self.probs)
    mode = property(lambda self: (self.mean + self.probs).floor().minimum(self.total_count))
    variance = property(lambda self: self.mean * (1 - self.probs))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach().expand(self._extended_shape(sample_shape))
        return binomial(self.total_count.detach(), probs)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failures = self.total_count - value
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(expand=False))
        return -weighted(log_probs.exp(), log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        counts = self.total_count
        if (most := int(counts.max())) != counts.min():
            raise self._lacks("one support for its batch, since total_count varies")
        values = ops.arange(most + 1, dtype=counts.dtype, device=counts.device)
        return self._enumerated(values, expand)


class NegativeBinomial(CountedTrialOdds):
    """The successes before `total_count` failures, in trials that succeed with `probs`."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    mean = property(lambda self: self.total_count * self.logits.exp())
    mode = property(lambda self: ((self.total_count - 1) * self.logits.exp()).floor().clamp_min(0))
    variance = property(lambda self: self.mean / (-self.logits).sigmoid())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return poisson(_standard_gamma(counts) * self.logits.detach().exp())

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failures = self.total_count.where(self.total_count + value != 0, 1)  # no trials: one order
        orders = (failures + value).lgamma() - (value + 1).lgamma() - failures.lgamma()
        return orders + self._log_chance(value, self.total_count)


class Geometric(TrialOdds):
    """The failures before the first success, in trials that succeed with `probs`."""

    support = constraints.nonnegative_integer
    mean = property(lambda self: 1 / self.probs - 1)
    mode = property(lambda self: ops.zeros_like(self.probs))
    variance = property(lambda self: self.mean / self.probs)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require("probs", self.probs, constraints.positive)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        tiny = dtypes.finfo(self.probs.dtype).tiny
        uniform = _random(self.probs, self._extended_shape(sample_shape), "uniform_", tiny, 1)
        return (uniform.log() / (-self.probs.detach()).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return value * (-self.probs.where(value != 0, 0)).log1p() + self.probs.log()

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs) / self.probs
