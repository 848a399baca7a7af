"""Continuous stand-ins for discrete distributions, whose samples have gradients."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import ClassOdds, TrialOdds
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.transformed_distribution import TransformedDistribution
from minitorch.distributions.transforms import ExpTransform, SigmoidTransform
from minitorch.distributions.utils import _random, clamp_probs, probs_to_logits
from minitorch.ops.generated.functions import logsigmoid


class _Tempered:
    """Comes before a class of odds among the bases, and gives it a temperature."""

    has_rsample = True
    logits: Tensor
    _extended_shape: Any

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)  # type: ignore[call-arg]
        self.temperature = temperature

    def _uniform(self, sample_shape: Sequence[int]) -> Tensor:
        return clamp_probs(_random(self.logits, self._extended_shape(sample_shape), "uniform_"))

    def _log_temperature(self) -> Any:
        temperature = self.temperature
        return temperature.log() if isinstance(temperature, Tensor) else math.log(temperature)


class LogitRelaxedBernoulli(_Tempered, TrialOdds):
    """The logits of `RelaxedBernoulli`'s samples, which do not round to an end as those do."""

    support = constraints.real

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = probs_to_logits(self._uniform(sample_shape), is_binary=True)
        return (self.logits + noise) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        noise = value * self.temperature - self.logits
        return self._log_temperature() + logsigmoid(noise) + logsigmoid(-noise)


class ExpRelaxedCategorical(_Tempered, ClassOdds):
    """The logarithms of `RelaxedOneHotCategorical`'s samples, which are safe from underflow."""

    support = constraints.real_vector

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = -(-self._uniform(sample_shape).log()).log()
        return ((self.logits + noise) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        scores = (self.logits - value * self.temperature).log_softmax(-1).sum(-1)
        count = self._num_events
        return scores + math.lgamma(count) + (count - 1) * self._log_temperature()


class _Relaxed(TransformedDistribution):
    has_rsample = True
    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)
    _unsquashed: Any
    _squash: Any

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = self._unsquashed(temperature, probs, logits, validate_args)
        super().__init__(base, self._squash(), validate_args)


class RelaxedBernoulli(_Relaxed):
    """Numbers in (0, 1) that come to be `Bernoulli`'s samples as the temperature falls to 0."""

    arg_constraints, support = TrialOdds.arg_constraints, constraints.unit_interval
    _unsquashed, _squash = LogitRelaxedBernoulli, SigmoidTransform


class RelaxedOneHotCategorical(_Relaxed):
    """Gumbel-softmax: shares of 1, shaped (..., K), that near one-hot as the temperature falls."""

    arg_constraints, support = ClassOdds.arg_constraints, constraints.simplex
    _unsquashed, _squash = ExpRelaxedCategorical, ExpTransform


class ContinuousBernoulli(TrialOdds, ExponentialFamily):
    """On [0, 1], with a density that follows probs^x (1 - probs)^(1 - x).

    Its formulas are 0 / 0 at probs = 1/2, so series stand in for them between `lims`.
    """

    has_rsample, support = True, constraints.unit_interval
    _natural_params = property(lambda self: (self.logits,))
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._lims = lims
        super().__init__(probs, logits, validate_args)

    @property
    def mean(self) -> Tensor:
        """1/2 at probs = 1/2."""
        return self._in_float64(
            self.logits, lambda t: -1 / (-t).expm1() - 1 / t, lambda t: 0.5 + t / 12 - t**3 / 720
        )

    @property
    def variance(self) -> Tensor:
        """1/12 at probs = 1/2."""
        return self._in_float64(
            self.logits, lambda t: t**-2 - (2 * (t / 2).sinh()) ** -2, lambda t: 1 / 12 - t**2 / 240
        )

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(_random(self.logits, self._extended_shape(sample_shape), "uniform_"))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return value * self.logits - self._log_normalizer(self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        x = value.double().clamp(0, 1)
        return self._in_float64(
            self.logits,
            _mirrored(lambda t, x: (t * x).expm1() / t.expm1(), x),
            lambda t: x - x * (1 - x) * t * (1 / 2 + (2 * x - 1) * t / 12),
        )

    def icdf(self, value: Tensor) -> Tensor:
        u = value.double()
        return self._in_float64(
            self.logits,
            _mirrored(lambda t, u: (u * t.expm1()).log1p() / t, u),
            lambda t: u + u * (1 - u) * t * (1 / 2 + (1 - 2 * u) * t / 6),
        ).clamp(0, 1)

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.logits) - self.mean * self.logits

    def _log_normalizer(self, logits: Tensor) -> Tensor:
        return self._in_float64(
            logits,
            lambda t: t.clamp_min(0) + (-(-t.abs()).expm1() / t.abs()).log(),
            lambda t: t / 2 + t**2 / 24 - t**4 / 2880,
        )

    def _in_float64(self, logits: Tensor, formula: Callable, series: Callable) -> Tensor:
        t = logits.double()
        is_near = (t.sigmoid() > self._lims[0]) & (t.sigmoid() <= self._lims[1])
        return series(t).where(is_near, formula(t.masked_fill(is_near, 1))).to(logits.dtype)


def _mirrored(formula: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Callable:
    """For a formula that overflows at positive logits: those are negative ones, seen from 1."""

    def either_way(t: Tensor) -> Tensor:
        found = formula(-t.abs(), x.where(t < 0, 1 - x))
        return found.where(t < 0, 1 - found)

    return either_way
