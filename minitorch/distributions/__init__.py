"""Probability distributions. From the same seed they draw the samples that PyTorch's do."""
# mypy: implicit-reexport

import sys as _sys
import typing as _typing

from minitorch.distributions import _kl_across, _kl_within, constraints, transforms, utils
from minitorch.distributions.bernoulli import Bernoulli
from minitorch.distributions.categorical import (
    Categorical,
    Multinomial,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from minitorch.distributions.constraint_registry import biject_to, transform_to
from minitorch.distributions.counts import Binomial, Geometric, NegativeBinomial, Poisson
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.exp_family import ExponentialFamily
from minitorch.distributions.gamma import Beta, Chi2, Dirichlet, Exponential, FisherSnedecor, Gamma
from minitorch.distributions.independent import Independent
from minitorch.distributions.kl import kl_divergence, register_kl
from minitorch.distributions.location_scale import (
    Cauchy,
    GeneralizedPareto,
    Gumbel,
    Laplace,
    StudentT,
)
from minitorch.distributions.mixture_same_family import MixtureSameFamily
from minitorch.distributions.multivariate_normal import (
    LowRankMultivariateNormal,
    MultivariateNormal,
)
from minitorch.distributions.normal import Normal
from minitorch.distributions.relaxed import (
    ContinuousBernoulli,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from minitorch.distributions.transformed_distribution import TransformedDistribution
from minitorch.distributions.transformed_families import (
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Kumaraswamy,
    LogisticNormal,
    LogNormal,
    Pareto,
    Weibull,
)
from minitorch.distributions.transforms import *
from minitorch.distributions.uniform import Uniform
from minitorch.distributions.von_mises import VonMises
from minitorch.distributions.wishart import LKJCholesky, Wishart

if not _typing.TYPE_CHECKING:  # type checkers cannot work this list out
    __all__ = [name for name in dir() if name[0].isupper()]
    __all__ += ["biject_to", "constraints", "identity_transform", "kl_divergence", "register_kl"]
    __all__ += ["transform_to"]

# PyTorch has a module for each distribution. Here each is a second name of its family's module.
_MODULES = {
    "categorical": "multinomial one_hot_categorical",
    "counts": "binomial geometric negative_binomial poisson",
    "gamma": "beta chi2 dirichlet exponential fishersnedecor",
    "location_scale": "cauchy generalized_pareto gumbel laplace studentT",
    "multivariate_normal": "lowrank_multivariate_normal",
    "relaxed": "continuous_bernoulli relaxed_bernoulli relaxed_categorical",
    "transformed_families": "half_cauchy half_normal inverse_gamma kumaraswamy log_normal "
    "logistic_normal pareto weibull",
    "wishart": "lkj_cholesky",
}
for _family, _names in _MODULES.items():
    for _name in _names.split():
        globals()[_name] = _sys.modules[f"{__name__}.{_name}"] = globals()[_family]
