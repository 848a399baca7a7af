"""The normal distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.utils import _random, broadcast_all

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    has_rsample = True
    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    _mean_carrier_measure = 0

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    mean = mode = property(lambda self: self.loc)
    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale.square())
    _natural_params = property(lambda self: (self.loc / self.variance, -0.5 / self.variance))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _random(self.loc, self._extended_shape(sample_shape), "normal_")
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -((value - self.loc) / self.scale).square() / 2 - self.scale.log() - _LOG_ROOT_TWO_PI

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return ((self.loc - value) / (self.scale * math.sqrt(2))).erfc() / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)

    def _log_normalizer(self, linear: Tensor, quadratic: Tensor) -> Tensor:
        return (-math.pi / quadratic).log() / 2 - linear.square() / (4 * quadratic)
