"""Distributions over a few outcomes, given by their probabilities or by their logits."""

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch import ops
from minitorch.autograd import enable_grad
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution, broadcast_all
from minitorch.ops.generated import functions as table


def _derived(function: Any) -> Any:
    """Computed on first use. It keeps its history even if that use is under `no_grad`."""
    return functools.cached_property(enable_grad()(function))


def _either(name: str, probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError(f"{name} takes either `probs` or `logits`, and not both")
    return logits if probs is None else probs


def _away_from_ends(probs: Tensor) -> Tensor:
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


class Categorical(Distribution):
    """One of 0 .. K - 1, for K weights along the last dimension, which need not be normalised."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real}

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = _either("Categorical", probs, logits)
        if given.ndim == 0:
            raise ValueError("Categorical needs a last dimension with one weight for each class")
        if probs is None:
            self.logits = given - given.logsumexp(-1, keepdim=True)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        self._num_events = given.shape[-1]
        super().__init__(given.shape[:-1], validate_args=validate_args)

    probs = _derived(lambda self: self.logits.softmax(-1))
    logits = _derived(lambda self: _away_from_ends(self.probs).log())
    support = property(lambda self: constraints.integer_interval(0, self._num_events - 1))
    mode = property(lambda self: self.probs.argmax(-1))
    mean = variance = property(lambda self: self.probs.new_full(self.batch_shape, math.nan))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rows = self.probs.detach().reshape(-1, self._num_events)
        drawn = ops.multinomial(rows, math.prod(sample_shape), replacement=True)
        return drawn.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        classes, logits = ops.broadcast_tensors(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, classes[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=dtypes.finfo(self.logits.dtype).min)  # 0 * -inf is NaN
        return -(self.probs * finite).sum(-1)


class Bernoulli(Distribution):
    """1 with probability `probs`, or sigmoid(`logits`), and otherwise 0."""

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(_either("Bernoulli", probs, logits))
        setattr(self, "logits" if probs is None else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)

    probs = _derived(lambda self: self.logits.sigmoid())
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))

    @_derived
    def logits(self) -> Tensor:
        """log(p / (1 - p))"""
        probs = _away_from_ends(self.probs)
        return probs.log() - (-probs).log1p()

    @property
    def mode(self) -> Tensor:
        """The likelier outcome. NaN for a tie."""
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)

    def _cross_entropy(self, target: Tensor) -> Tensor:
        return table._binary_cross_entropy_with_logits(self.logits, target, target.new_ones(()))
