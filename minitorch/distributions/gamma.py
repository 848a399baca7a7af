"""The gamma distribution, its special cases, and the ratios of its samples."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch import ops, special
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.utils import _random, broadcast_all
from minitorch.ops.variates import _sample_dirichlet, _standard_gamma


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def _above_zero(sample: Tensor) -> Tensor:
    """A sample that has underflowed would have no `log_prob`."""
    return sample.clamp_min(dtypes.finfo(sample.dtype).tiny)


class Exponential(ExponentialFamily):
    """The wait for an event that comes at `rate`. Its density is rate * exp(-rate * x)."""

    has_rsample = True
    arg_constraints: ClassVar = {"rate": constraints.positive}
    support = constraints.nonnegative
    mean = stddev = property(lambda self: 1 / self.rate)
    mode = property(lambda self: ops.zeros_like(self.rate))
    variance = property(lambda self: self.mean.square())
    _natural_params = property(lambda self: (-self.rate,))
    _mean_carrier_measure = 0

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _random(self.rate, self._extended_shape(sample_shape), "exponential_") / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self.rate.log() - self.rate * value

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    def _log_normalizer(self, slope: Tensor) -> Tensor:
        return -(-slope).log()


class Gamma(ExponentialFamily):
    """The distribution whose density follows x^(concentration - 1) * exp(-rate * x)."""

    has_rsample = True
    arg_constraints: ClassVar = {
        "concentration": constraints.positive,
        "rate": constraints.positive,
    }
    support = constraints.nonnegative
    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: ((self.concentration - 1) / self.rate).clamp_min(0))
    variance = property(lambda self: self.mean / self.rate)
    _natural_params = property(lambda self: (self.concentration - 1, -self.rate))
    _mean_carrier_measure = 0

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        standard = _standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return _above_zero(standard / self.rate)

    def log_prob(self, value: Tensor) -> Tensor:
        value = ops.as_tensor(value, dtype=self.rate.dtype, device=self.rate.device)
        self._validate_sample(value)
        shape, rate = self.concentration, self.rate
        return shape * rate.log() + (shape - 1).xlogy(value) - rate * value - shape.lgamma()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self.concentration.igamma(self.rate * value)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()

    def _log_normalizer(self, power: Tensor, slope: Tensor) -> Tensor:
        return (power + 1).lgamma() - (power + 1) * (-slope).log()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    arg_constraints: ClassVar = {"df": constraints.positive}

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        (self.df,) = broadcast_all(df)
        super().__init__(self.df / 2, 0.5, validate_args)


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two `Chi2` samples, each over its degrees of freedom."""

    has_rsample = True
    arg_constraints: ClassVar = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    mean = property(lambda self: self.df2 / (self.df2 - 2).where(self.df2 > 2, math.nan))

    def __init__(
        self, df1: Tensor | float, df2: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mode(self) -> Tensor:
        """NaN if `df1` is 2 or less."""
        return ((1 - 2 / self.df1) / (1 + 2 / self.df2)).where(self.df1 > 2, math.nan)

    @property
    def variance(self) -> Tensor:
        """NaN if `df2` is 4 or less."""
        divisor = self.df1 * (self.df2 - 4).where(self.df2 > 4, math.nan)
        return 2 * self.mean.square() * (self.df1 + self.df2 - 2) / divisor

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        above, below = (
            Gamma(df / 2, df, False).rsample(sample_shape) for df in (self.df1, self.df2)
        )
        return _above_zero(above / below)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        a, b, ratio = self.df1 / 2, self.df2 / 2, self.df1 / self.df2
        shape = (a - 1) * value.log() - (a + b) * (ratio * value).log1p()
        return shape + a * ratio.log() - log_beta(a, b)


class Dirichlet(ExponentialFamily):
    """Shares of 1, shaped (..., K) as `concentration` is. The density follows prod(x^(c - 1))."""

    has_rsample = True
    arg_constraints: ClassVar = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    mean = property(lambda self: self.concentration / self._total)
    variance = property(lambda self: self.mean * (1 - self.mean) / (self._total + 1))
    _total = property(lambda self: self.concentration.sum(-1, keepdim=True))
    _mean_log = property(lambda self: self.concentration.digamma() - self._total.digamma())
    _natural_params = property(lambda self: (self.concentration,))
    _mean_carrier_measure = property(lambda self: -self._mean_log.sum(-1))

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim == 0:
            raise ValueError("Dirichlet needs a last dimension with a concentration for each share")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mode(self) -> Tensor:
        """If all concentrations are below 1, every corner is a mode, and this is the first."""
        excess = (self.concentration - 1).clamp_min(0)
        is_first = ops.arange(self.event_shape[0], device=excess.device) == 0
        excess = excess + (is_first & (self.concentration < 1).all(-1, keepdim=True))
        return excess / excess.sum(-1, keepdim=True)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        powers = (self.concentration - 1).xlogy(value).sum(-1)
        return powers - self._log_normalizer(self.concentration)

    def entropy(self) -> Tensor:
        powers = ((self.concentration - 1) * self._mean_log).sum(-1)
        return self._log_normalizer(self.concentration) - powers

    def _log_normalizer(self, concentration: Tensor) -> Tensor:
        return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()


class Beta(ExponentialFamily):
    """On [0, 1], with a density following x^(concentration1 - 1) (1 - x)^(concentration0 - 1)."""

    has_rsample = True
    arg_constraints: ClassVar = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    mean = property(lambda self: self._dirichlet.mean[..., 0])
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])
    _natural_params = property(lambda self: (self.concentration1, self.concentration0))
    _mean_carrier_measure = property(lambda self: self._dirichlet._mean_carrier_measure)
    _log_normalizer = staticmethod(log_beta)
    _dirichlet = property(lambda self: Dirichlet(ops.stack(self._natural_params, -1), False))

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(value) + special.xlog1py(b - 1, -value) - log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
