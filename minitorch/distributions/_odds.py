"""What distributions share that are given by either probabilities or logits."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch import ops
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.distribution import Distribution
from minitorch.distributions.utils import broadcast_all, lazy_property, probs_to_logits
from minitorch.ops.generated.functions import logsigmoid
from minitorch.ops.precision import as_float


def _either(owner: Distribution, probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError(f"{type(owner).__name__} takes either `probs` or `logits`, and not both")
    return logits if probs is None else probs


def weighted(weight: Tensor, logarithm: Tensor) -> Tensor:
    """Their product, in which 0 * -inf is 0."""
    return weight * logarithm.where((weight != 0) | (logarithm != -math.inf), 0)


class TrialOdds(Distribution):
    """Built on trials that succeed with probability `probs`, or sigmoid(`logits`)."""

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    probs: Any = lazy_property(lambda self: self.logits.sigmoid())
    logits: Any = lazy_property(lambda self: probs_to_logits(self.probs, is_binary=True))
    param_shape = property(lambda self: self.batch_shape)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(_either(self, probs, logits))
        setattr(self, "logits" if probs is None else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """Of one sequence of trials."""
        wins, losses = logsigmoid(self.logits), logsigmoid(-self.logits)
        return weighted(successes, wins) + weighted(failures, losses)


class CountedTrialOdds(TrialOdds):
    """The same, with a `total_count` that broadcasts with the odds."""

    def __init__(
        self,
        total_count: Tensor | float = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        odds, count = map(as_float, broadcast_all(_either(self, probs, logits), total_count))
        self.total_count = count.to(odds.dtype)
        probs, logits = (None, odds) if probs is None else (odds, None)
        super().__init__(probs, logits, validate_args)


class ClassOdds(Distribution):
    """A distribution built on K weights along the last dimension, which need not be normalised."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real_vector}
    probs: Any = lazy_property(lambda self: self.logits.softmax(-1))
    logits: Any = lazy_property(lambda self: probs_to_logits(self.probs))
    param_shape = property(lambda self: Size((*self.batch_shape, self._num_events)))
    _draws_vectors = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = _either(self, probs, logits)
        if not (shape := given.shape):
            raise ValueError(
                f"{type(self).__name__} needs a last dimension with one weight for each class"
            )
        if probs is None:
            self.logits = as_float(given).log_softmax(-1)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        self._num_events = shape[-1]
        super().__init__(shape[:-1], shape[-1:] if self._draws_vectors else (), validate_args)

    def _draw_classes(self, sample_shape: Sequence[int]) -> Tensor:
        rows = self.probs.detach().reshape(-1, self._num_events)
        drawn = rows.multinomial(math.prod(sample_shape), replacement=True)
        return drawn.t().reshape((*sample_shape, *self._batch_shape))

    def _class_log_prob(self, classes: Tensor) -> Tensor:
        classes, logits = ops.broadcast_tensors(classes.unsqueeze(-1), self.logits)
        return logits.gather(-1, classes[..., :1]).squeeze(-1)

    def _class_entropy(self) -> Tensor:
        finite = self.logits.masked_fill(self.logits == -math.inf, 0)  # 0 * -inf is NaN
        return -(self.probs * finite).sum(-1)
