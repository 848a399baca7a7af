"""Probability distributions. From the same seed they draw the samples that PyTorch's do."""

from minitorch.distributions import constraints
from minitorch.distributions.continuous import Normal, Uniform
from minitorch.distributions.discrete import Bernoulli, Categorical
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.independent import Independent
from minitorch.distributions.kl import kl_divergence, register_kl

__all__ = [
    "Bernoulli", "Categorical", "Distribution", "Independent", "Normal", "Uniform", "constraints",
    "kl_divergence", "register_kl",
]  # fmt: skip
