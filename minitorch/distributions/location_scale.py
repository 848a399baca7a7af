"""Distributions of loc + scale * z, for a standard z other than the normal one."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution, _missing
from minitorch.distributions.gamma import Chi2, log_beta
from minitorch.distributions.utils import _random, broadcast_all, euler_constant


class _LocationScale(Distribution):
    """A subclass describes z, by the members whose names start with `_standard`."""

    has_rsample = True
    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support: Any = constraints.real
    mean = property(lambda self: self.loc + self.scale * self._standard_mean)
    mode = property(lambda self: self.loc)
    variance = property(lambda self: self.scale.square() * self._standard_variance)
    _standard_mean: Any = 0.0
    _standard_variance: Any
    _standard_entropy: Any
    _standard_log_prob: Any
    _standard_cdf, _standard_icdf = _missing("cdf"), _missing("icdf")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * self._standard_sample(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._standard_log_prob(self._standardised(value)) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standard_cdf(self._standardised(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._standard_icdf(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + self._standard_entropy

    def _standard_sample(self, shape: Size) -> Tensor:
        limits, uniform = dtypes.finfo(self.loc.dtype), _random(self.loc, shape, "uniform_")
        return self._standard_icdf(uniform * (1 - limits.eps) + limits.tiny)

    def _standardised(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (value - self.loc) / self.scale


class Cauchy(_LocationScale):
    """The distribution whose density falls as 1 / (1 + z^2), with z = (x - loc) / scale."""

    mean = property(lambda self: ops.full_like(self.loc, math.nan))
    variance = property(lambda self: ops.full_like(self.loc, math.inf))
    _standard_entropy = math.log(4 * math.pi)

    def _standard_sample(self, shape: Size) -> Tensor:
        return _random(self.loc, shape, "cauchy_")

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z.square().log1p() - math.log(math.pi)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _standard_icdf(self, share: Tensor) -> Tensor:
        return (math.pi * (share - 0.5)).tan()


class Laplace(_LocationScale):
    """The distribution whose density falls as exp(-|x - loc| / scale)."""

    _standard_variance, _standard_entropy = 2.0, 1 + math.log(2)

    def _standard_sample(self, shape: Size) -> Tensor:
        signed = _random(self.loc, shape, "uniform_", dtypes.finfo(self.loc.dtype).eps - 1, 1)
        return -signed.sign() * (-signed.abs()).log1p()

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        tail = z.where(z < 0, -z).exp() / 2
        return tail.where(z < 0, 1 - tail)

    def _standard_icdf(self, share: Tensor) -> Tensor:
        below = (2 * share.where(share < 0.5, 1 - share)).log()
        return below.where(share < 0.5, -below)


class Gumbel(_LocationScale):
    """The distribution of maxima, whose CDF is exp(-exp(-(x - loc) / scale))."""

    _standard_mean, _standard_variance = euler_constant, math.pi**2 / 6
    _standard_entropy = 1 + euler_constant

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _standard_icdf(self, share: Tensor) -> Tensor:
        return -(-share.log()).log()


class StudentT(_LocationScale):
    """Student's t with `df` degrees of freedom, scaled and shifted."""

    arg_constraints: ClassVar = {"df": constraints.positive, **_LocationScale.arg_constraints}
    mean = property(lambda self: self.loc.masked_fill(self.df <= 1, math.nan))

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def variance(self) -> Tensor:
        """Infinite if `df` is 2 or less, and NaN if it is 1 or less."""
        finite = self.scale.square() * self.df / (self.df - 2).where(self.df > 2, 1)
        return finite.where(self.df > 2, math.inf).where(self.df > 1, math.nan)

    @property
    def _standard_entropy(self) -> Tensor:
        half = self.df / 2
        return (half + 0.5) * ((half + 0.5).digamma() - half.digamma()) + self._log_area()

    def _standard_sample(self, shape: Size) -> Tensor:
        noise = _random(self.loc, shape, "normal_")
        squares = Chi2(self.df.expand(shape), validate_args=False).rsample()
        return noise * (self.df.log() - squares.log()).div(2).exp()

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_area()

    def _log_area(self) -> Tensor:
        return self.df.log() / 2 + log_beta(self.df / 2, self.df.new_full((), 0.5))


class GeneralizedPareto(_LocationScale):
    """The distribution of excesses, whose tail is (1 + c z)^(-1 / c) for the `concentration` c."""

    arg_constraints: ClassVar = {
        **_LocationScale.arg_constraints,
        "concentration": constraints.real,
    }
    _standard_entropy = property(lambda self: 1 + self.concentration)

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        loc, scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(loc, scale, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        """From `loc` upwards. A negative concentration gives it an end."""
        end = self.loc - self.scale / self.concentration
        return constraints.interval(self.loc, end.where(self.concentration < 0, math.inf))

    @property
    def _standard_mean(self) -> Tensor:
        return (1 / (1 - self.concentration)).where(self.concentration < 1, math.nan)

    @property
    def _standard_variance(self) -> Tensor:
        c = self.concentration
        return (1 / ((1 - c).square() * (1 - 2 * c))).where(c < 0.5, math.nan)

    def log_survival_function(self, value: Tensor) -> Tensor:
        """log(1 - cdf(value))"""
        return self._log_tail(self._standardised(value))

    def log_cdf(self, value: Tensor) -> Tensor:
        """log(cdf(value))"""
        return self.cdf(value).log()

    def _log_tail(self, z: Tensor) -> Tensor:
        return -self._bent(Tensor.log1p, z, curvature=-0.5)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return (1 + self.concentration) * self._log_tail(z)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return -self._log_tail(z).expm1()

    def _standard_icdf(self, share: Tensor) -> Tensor:
        return self._bent(Tensor.expm1, -(-share).log1p(), curvature=0.5)

    def _bent(self, function: Callable[[Tensor], Tensor], z: Tensor, curvature: float) -> Tensor:
        """function(c z) / c, which for a small c z is z + curvature * c z^2."""
        c = self.concentration
        x = c * z.where(z.isfinite() | (c != 0), 0)
        is_small = x.abs() < dtypes.finfo(x.dtype).eps ** 0.5
        return (z * (1 + curvature * x)).where(is_small, function(x) / c.where(~is_small, 1))
