"""The normal distribution's counterpart on a circle."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch import ops, special
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import all_samples
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.utils import _random, broadcast_all


class VonMises(Distribution):
    """Angles in [-pi, pi), with a density that follows exp(concentration * cos(x - loc))."""

    arg_constraints: ClassVar = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    mean = mode = property(lambda self: self.loc)

    def __init__(
        self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        """The circular one: 1 less the mean of cos(x - loc)."""
        wide = self.concentration.double()
        return (1 - special.i1e(wide) / special.i0e(wide)).to(self.concentration.dtype)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # Best and Fisher, "Efficient simulation of the von Mises distribution", 1979.
        kappa = self.concentration.detach().double()
        r = (1 + (1 + 4 * kappa.square()).sqrt()) / (2 * kappa)
        angles = kappa.new_zeros(self._extended_shape(sample_shape))
        is_missing = angles == 0
        while not angles.is_meta and all_samples(is_missing).any():
            turn, test, side = _random(angles, (3, *angles.shape), "uniform_")
            z = (math.pi * turn).cos()
            cosine = (z + 1 / r) / (1 + z / r)
            c = kappa * (r - cosine)
            is_refused = (c / test).log() + 1 - c < 0  # so that a NaN ends the loop
            angles = angles.where(is_refused, (side - 0.5).sign() * cosine.clamp(-1, 1).acos())
            is_missing = is_missing & is_refused
        wrapped = ops.remainder(angles + self.loc.detach() + math.pi, 2 * math.pi) - math.pi
        return wrapped.to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        below_peak = 2 * self.concentration * ((value - self.loc) / 2).sin().square()
        return -below_peak - (2 * math.pi * special.i0e(self.concentration)).log()
