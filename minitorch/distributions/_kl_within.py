"""KL divergences between two members of one family, and of counts."""

import math
from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.distributions._matrices import identity_like, solve_lower
from minitorch.distributions._odds import TrialOdds
from minitorch.distributions.bernoulli import Bernoulli
from minitorch.distributions.categorical import Categorical, OneHotCategorical
from minitorch.distributions.counts import Binomial, Geometric, Poisson
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.gamma import Beta, Dirichlet, Exponential, Gamma
from minitorch.distributions.independent import Independent
from minitorch.distributions.kl import kl_divergence, no_formula, register_kl
from minitorch.distributions.location_scale import Cauchy
from minitorch.distributions.multivariate_normal import LowRankMultivariateNormal, _Gaussian
from minitorch.distributions.normal import Normal
from minitorch.distributions.transformed_distribution import TransformedDistribution
from minitorch.ops.generated.functions import logsigmoid


@register_kl(ExponentialFamily, ExponentialFamily)
def _exponential_families(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise no_formula(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent(q._natural_params)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise no_formula(p, q, unless="they join as many dimensions")
    return p._joint(kl_divergence(p.base_dist, q.base_dist))


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise no_formula(p, q, unless="their transforms and events are the same")
    return kl_divergence(p.base_dist, q.base_dist)


# ---- Continuous ----


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio.square() + distance.square() - 1) / 2 - ratio.log()


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    squares = (p.scale - q.scale).square() + (p.loc - q.loc).square()
    return (squares / (4 * p.scale * q.scale)).log1p()


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() + (b.lgamma() - a.lgamma()) + a * (ratio - 1) - b * ratio.log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return q._log_normalizer(b) - p._log_normalizer(a) + ((a - b) * p._mean_log).sum(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(_Gaussian, _Gaussian)
def _gaussian(p: Any, q: Any) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"kl_divergence: the events {p.event_shape} and {q.event_shape} differ")
    is_low_rank = isinstance(p, LowRankMultivariateNormal)
    factor = p._factor if is_low_rank else p._unbroadcasted_scale_tril
    columns = factor[(None,) * (len(q.batch_shape) + 2 - factor.ndim)].movedim(-1, 0)
    trace = q._squared_distance(columns).sum(0)  # of q's precision times p's covariance
    if is_low_rank:
        trace = trace + (p._diag * _precision_diagonal(q)).sum(-1)
    squares = trace - p.event_shape[0] + q._squared_distance(p.loc - q.loc)
    return squares / 2 + (q._half_log_det() - p._half_log_det())


def _precision_diagonal(q: Any) -> Tensor:
    if isinstance(q, LowRankMultivariateNormal):
        return 1 / q._diag - q._correction.square().sum(-2)
    factor = q._unbroadcasted_scale_tril
    return solve_lower(factor, identity_like(factor)).square().sum(-2)


# ---- Discrete ----


def _terms(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p log(p / q), with its limits where either probability is zero."""
    finite = log_ratio.masked_fill((p == 0) | (q == 0), 0)  # or the gradient would be 0 * inf
    return (p * finite).masked_fill((q == 0) & (p != 0), math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _classes(p: Categorical, q: Categorical) -> Tensor:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _trial(p: TrialOdds, q: TrialOdds) -> Tensor:
    ones = _terms(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    log_ratio = logsigmoid(-p.logits) - logsigmoid(-q.logits)
    return ones + _terms(1 - p.probs, 1 - q.probs, log_ratio)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _trial(p, q) / p.probs


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise no_formula(p, q, unless="the first has at least the total_count of the second")
    return (p.total_count * _trial(p, q)).where(p.total_count == q.total_count, math.inf)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return _terms(p.rate, q.rate, p.rate.log() - q.rate.log()) + (q.rate - p.rate)


@register_kl(Bernoulli, Poisson)
def _bernoulli_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs.xlogy(q.rate) - p.entropy()


@register_kl(Poisson, Bernoulli)
@register_kl(Poisson, Binomial)
def _poisson_bounded(p: Poisson, q: TrialOdds) -> Tensor:
    return p.rate.new_full(ops.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)
