"""Exponential families."""

from typing import Any

from minitorch import autograd
from minitorch.autograd.variables import has_history, variable
from minitorch.core.tensor import Tensor
from minitorch.distributions.distribution import Distribution, _missing
from minitorch.distributions.utils import _sum_rightmost


class ExponentialFamily(Distribution):
    """Densities exp(<t(x), theta> - F(theta) + k(x)), whose entropy and KL follow from F.

    A subclass gives theta as the tuple `_natural_params`, F as `_log_normalizer(*theta)`, and the
    mean of k as `_mean_carrier_measure`.
    """

    _natural_params = _missing("_natural_params")
    _mean_carrier_measure = _missing("_mean_carrier_measure")
    _log_normalizer: Any = _missing("_log_normalizer")

    def entropy(self) -> Tensor:
        return self._tangent([0] * len(self._natural_params)) - self._mean_carrier_measure

    def _tangent(self, elsewhere: Any) -> Tensor:
        """The plane that touches F at this distribution's parameters, at other parameters."""
        own = self._natural_params
        with autograd.enable_grad():
            free = list(map(variable, own))
            total = self._log_normalizer(*free).sum()
            slopes = autograd.grad(total, free, create_graph=has_history(own))
        height = self._log_normalizer(*own)
        return height + sum(
            _sum_rightmost(slope * (there - here), slope.ndim - height.ndim)
            for slope, here, there in zip(slopes, own, elsewhere, strict=True)
        )
