"""The distribution over a few classes."""

import math
from collections.abc import Sequence
from typing import ClassVar

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import away_from_ends, derived, either
from minitorch.distributions.distribution import Distribution
from minitorch.ops.precision import as_float


class Categorical(Distribution):
    """One of 0 .. K - 1, for K weights along the last dimension, which need not be normalised."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real}

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = either("Categorical", probs, logits)
        if given.ndim == 0:
            raise ValueError("Categorical needs a last dimension with one weight for each class")
        if probs is None:
            self.logits = as_float(given).log_softmax(-1)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        self._num_events = given.shape[-1]
        super().__init__(given.shape[:-1], validate_args=validate_args)

    probs = derived(lambda self: self.logits.softmax(-1))
    logits = derived(lambda self: away_from_ends(self.probs).log())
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
        finite = self.logits.masked_fill(self.logits == -math.inf, 0)  # 0 * -inf is NaN
        return -(self.probs * finite).sum(-1)
