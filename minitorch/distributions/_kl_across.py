"""KL divergences between continuous families of numbers, as -entropy(p) - mean(log q).

Each q needs only a few of p's moments for that mean, so the formulas are by q and by moment.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.distributions.gamma import Beta, Exponential, Gamma, log_beta
from minitorch.distributions.kl import _formulas, no_formula
from minitorch.distributions.location_scale import Gumbel, Laplace
from minitorch.distributions.normal import Normal
from minitorch.distributions.relaxed import ContinuousBernoulli
from minitorch.distributions.transformed_families import Pareto
from minitorch.distributions.uniform import Uniform
from minitorch.distributions.utils import euler_constant

# ---- Moments of p ----


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


_MEAN_LOG = {
    Beta: lambda p: p._dirichlet._mean_log[..., 0],
    Exponential: lambda p: -euler_constant - p.rate.log(),
    Gamma: lambda p: p.concentration.digamma() - p.rate.log(),
    Pareto: lambda p: p.scale.log() + 1 / p.alpha,
    Uniform: lambda p: _mean_log_between(p.low, p.high),
}
_MEAN_LOG_OF_REST = {  # log(1 - x)
    Beta: lambda p: p._dirichlet._mean_log[..., 1],
    Uniform: lambda p: _mean_log_between(1 - p.high, 1 - p.low),
}
_LOG_MEAN_DECAY = {  # log(mean(exp(-x / length)))
    Exponential: lambda p, length: -(1 / (p.rate * length)).log1p(),
    Gamma: lambda p, length: -p.concentration * (1 / (p.rate * length)).log1p(),
    Gumbel: lambda p, length: (1 + p.scale / length).lgamma() - p.loc / length,
    Normal: lambda p, length: (p.scale / length).square() / 2 - p.loc / length,
    Uniform: lambda p, length: (
        (-(-(width := (p.high - p.low) / length)).expm1() / width).log() - p.low / length
    ),
}
_MEAN_DISTANCE = {  # mean(|x - c|), for a c that is z scales from loc
    Laplace: lambda p, z: p.scale * (z.abs() + (-z.abs()).exp()),
    Normal: lambda p, z: (
        p.scale * (z * (z / math.sqrt(2)).erf() + math.sqrt(2 / math.pi) * (-z * z / 2).exp())
    ),
}


class _UnknownMoment(Exception):
    pass


def _moment(formulas: dict[Any, Callable[..., Tensor]], p: Any) -> Callable[..., Tensor]:
    for family, formula in formulas.items():
        if isinstance(p, family):
            return functools.partial(formula, p)
    raise _UnknownMoment


# ---- The mean of log q, where p stays within its support ----


def _beta(p: Any, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    logs = (a - 1) * _moment(_MEAN_LOG, p)() + (b - 1) * _moment(_MEAN_LOG_OF_REST, p)()
    return logs - log_beta(a, b)


def _gamma(p: Any, q: Gamma) -> Tensor:
    a = q.concentration
    return a * q.rate.log() - a.lgamma() + (a - 1) * _moment(_MEAN_LOG, p)() - q.rate * p.mean


def _gumbel(p: Any, q: Gumbel) -> Tensor:
    decay = (_moment(_LOG_MEAN_DECAY, p)(q.scale) + q.loc / q.scale).exp()
    return (q.loc - p.mean) / q.scale - decay - q.scale.log()


def _laplace(p: Any, q: Laplace) -> Tensor:
    distance = _moment(_MEAN_DISTANCE, p)((q.loc - p.loc) / p.scale)
    return -distance / q.scale - (2 * q.scale).log()


def _normal(p: Any, q: Normal) -> Tensor:
    return 0.5 - q.entropy() - (p.variance + (p.mean - q.loc).square()) / (2 * q.variance)


def _pareto(p: Any, q: Pareto) -> Tensor:
    return q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * _moment(_MEAN_LOG, p)()


_MEAN_LOG_DENSITY: dict[type, Callable[[Any, Any], Tensor]] = {
    Beta: _beta,
    ContinuousBernoulli: lambda p, q: p.mean * q.logits - q._log_normalizer(q.logits),
    Exponential: lambda p, q: q.rate.log() - q.rate * p.mean,
    Gamma: _gamma,
    Gumbel: _gumbel,
    Laplace: _laplace,
    Normal: _normal,
    Pareto: _pareto,
    Uniform: lambda p, q: -q.entropy(),
}


def _ends(distribution: Any) -> tuple[Any, Any]:
    support = distribution.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def _divergence(mean_log_density: Callable[[Any, Any], Tensor], p: Any, q: Any) -> Tensor:
    (low, high), (first, last), entropy = _ends(p), _ends(q), p.entropy()
    overhangs = ops.as_tensor((low < first) | (high > last), device=entropy.device)
    try:
        return (-entropy - mean_log_density(p, q)).where(~overhangs, math.inf)
    except _UnknownMoment:
        if not overhangs.all():
            raise no_formula(p, q) from None
    return entropy.new_full(ops.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


for _p, _q in itertools.product(_MEAN_LOG_DENSITY, repeat=2):
    _formulas.setdefault((_p, _q), functools.partial(_divergence, _MEAN_LOG_DENSITY[_q]))
