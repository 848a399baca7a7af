"""Named distributions that are transforms of others."""

import math
from typing import Any

from minitorch import ops, special
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints, transforms
from minitorch.distributions.gamma import Exponential, Gamma, log_beta
from minitorch.distributions.location_scale import Cauchy
from minitorch.distributions.normal import Normal
from minitorch.distributions.transformed_distribution import TransformedDistribution
from minitorch.distributions.transforms import AffineTransform, ExpTransform, PowerTransform
from minitorch.distributions.uniform import Uniform
from minitorch.distributions.utils import broadcast_all, euler_constant


def _all_positive(*names: str) -> dict[str, constraints.Constraint]:
    return dict.fromkeys(names, constraints.positive)


class LogNormal(TransformedDistribution):
    """exp(x), for an x from Normal(loc, scale)."""

    has_rsample, arg_constraints, support = True, Normal.arg_constraints, constraints.positive
    mean = property(lambda self: (self.loc + self.scale.square() / 2).exp())
    mode = property(lambda self: (self.loc - self.scale.square()).exp())
    variance = property(lambda self: self.scale.square().expm1() * self.mean.square())

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(Normal(self.loc, self.scale, False), ExpTransform(), validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class LogisticNormal(TransformedDistribution):
    """K + 1 shares of 1, broken off a stick by K numbers from Normal(loc, scale)."""

    has_rsample, arg_constraints, support = True, Normal.arg_constraints, constraints.simplex

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = ops.atleast_1d(*broadcast_all(loc, scale))
        normal = Normal(self.loc, self.scale, False)
        super().__init__(normal, transforms.StickBreakingTransform(), validate_args)


class _Folded(TransformedDistribution):
    """|x|, for an x from a distribution that is symmetric about 0."""

    has_rsample, arg_constraints, support = True, _all_positive("scale"), constraints.nonnegative
    mode = property(lambda self: ops.zeros_like(self.scale))
    _whole: Any

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        (self.scale,) = broadcast_all(scale)
        whole = self._whole(0, self.scale, validate_args=False)
        super().__init__(whole, transforms.AbsTransform(), validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (self.base_dist.log_prob(value) + math.log(2)).where(value >= 0, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (2 * self.base_dist.cdf(value) - 1).clamp_min(0)

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Folded):
    """|x|, for an x from Normal(0, scale)."""

    _whole = Normal
    mean = property(lambda self: self.scale * math.sqrt(2 / math.pi))
    variance = property(lambda self: self.scale.square() * (1 - 2 / math.pi))


class HalfCauchy(_Folded):
    """|x|, for an x from Cauchy(0, scale)."""

    _whole = Cauchy
    mean = variance = property(lambda self: ops.full_like(self.scale, math.inf))


class InverseGamma(TransformedDistribution):
    """1 / x, for an x from Gamma(concentration, rate)."""

    has_rsample, arg_constraints, support = True, Gamma.arg_constraints, constraints.positive
    mean = property(lambda self: _quotient(self.rate, self.concentration - 1))
    mode = property(lambda self: self.rate / (self.concentration + 1))
    variance = property(lambda self: _quotient(self.mean.square(), self.concentration - 2))

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        gamma = Gamma(self.concentration, self.rate, False)
        super().__init__(gamma, PowerTransform(self.rate.new_full((), -1)), validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - 2 * (self.concentration.digamma() - self.rate.log())


def _quotient(moment: Tensor, margin: Tensor) -> Tensor:
    """For a moment that is finite only while `margin` is positive."""
    return (moment / margin.where(margin > 0, 1)).where(margin > 0, math.inf)


class Pareto(TransformedDistribution):
    """The power law from `scale` upwards, whose tail is (scale / x)^alpha."""

    has_rsample, arg_constraints = True, _all_positive("alpha", "scale")
    support = constraints.dependent_property(
        lambda self: constraints.greater_than_eq(self.scale), is_discrete=False, event_dim=0
    )
    mean = property(lambda self: _quotient(self.alpha * self.scale, self.alpha - 1))
    mode = property(lambda self: self.scale)
    variance = property(lambda self: _quotient(self.mean.square() / self.alpha, self.alpha - 2))

    def __init__(
        self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, False), steps, validate_args)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha


class Weibull(TransformedDistribution):
    """The distribution of lifetimes whose tail is exp(-(x / scale)^concentration)."""

    has_rsample, arg_constraints = True, _all_positive("scale", "concentration")
    support = constraints.positive
    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self._moment(1).square())

    def __init__(
        self,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        steps = [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]
        super().__init__(Exponential(ops.ones_like(self.scale), False), steps, validate_args)

    @property
    def mode(self) -> Tensor:
        """0 if the concentration is 1 or less."""
        return self.scale * (1 - 1 / self.concentration).clamp_min(0) ** (1 / self.concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        # Written out, since the power that undoes the transforms underflows far below `scale`.
        self._validate_sample(value)
        k, ratio = self.concentration, value / self.scale
        return (k / self.scale).log() + (k - 1).xlogy(ratio) - ratio**k

    def entropy(self) -> Tensor:
        return (
            euler_constant * (1 - 1 / self.concentration)
            + (self.scale / self.concentration).log()
            + 1
        )

    def _moment(self, order: int) -> Tensor:
        return self.scale**order * (1 + order / self.concentration).lgamma().exp()


class Kumaraswamy(TransformedDistribution):
    """On [0, 1], with the tail (1 - x^concentration1)^concentration0. It is much like `Beta`."""

    has_rsample, arg_constraints = True, _all_positive("concentration1", "concentration0")
    support = constraints.unit_interval
    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self._moment(1).square())

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(
            concentration1, concentration0
        )
        steps = [PowerTransform(1 / b), AffineTransform(1, -1), PowerTransform(1 / a)]
        super().__init__(Uniform(ops.zeros_like(a), 1, False), steps, validate_args)

    @property
    def mode(self) -> Tensor:
        """NaN if a concentration is below 1, or both are 1."""
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).where((a >= 1) & (b >= 1), math.nan)

    def log_prob(self, value: Tensor) -> Tensor:
        # Written out, since undoing the transforms rounds a small value to the uniform's end.
        self._validate_sample(value)
        a, b = self.concentration1, self.concentration0
        return (a * b).log() + (a - 1).xlogy(value) + special.xlog1py(b - 1, -(value**a))

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = (b + 1).digamma() + euler_constant
        return 1 - 1 / b + (1 - 1 / a) * harmonic - (a * b).log()

    def _moment(self, order: int) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return b * log_beta(1 + order / a, b).exp()
