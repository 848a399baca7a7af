"""Distributions over a few classes."""

import math
from collections.abc import Sequence

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions._odds import ClassOdds, weighted
from minitorch.distributions.counts import Binomial


class Categorical(ClassOdds):
    """One of 0 .. K - 1, for K weights along the last dimension, which need not be normalised."""

    has_enumerate_support, _draws_vectors = True, False
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self._num_events - 1),
        is_discrete=True,
        event_dim=0,
    )
    mode = property(lambda self: self.probs.argmax(-1))
    mean = variance = property(lambda self: self.probs.new_full(self.batch_shape, math.nan))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._draw_classes(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._class_log_prob(value.long())

    def entropy(self) -> Tensor:
        return self._class_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(ops.arange(self._num_events, device=self.probs.device), expand)


class OneHotCategorical(ClassOdds):
    """`Categorical`, with samples of shape (..., K) that are 1 at the class and 0 elsewhere."""

    has_enumerate_support = True
    support = constraints.one_hot
    mean = property(lambda self: self.probs)
    mode = property(lambda self: self._one_hot(self.probs.argmax(-1)))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._one_hot(self._draw_classes(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._class_log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._class_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        classes = ops.arange(self._num_events, device=self.probs.device)
        return self._enumerated(self._one_hot(classes), expand)

    def _one_hot(self, classes: Tensor) -> Tensor:
        zeros = self.probs.new_zeros(*classes.shape, self._num_events)
        return zeros.scatter_(-1, classes.unsqueeze(-1), 1)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """`OneHotCategorical`, whose `rsample` passes its gradient on to `probs` as it is."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(ClassOdds):
    """How often each class comes in `total_count` draws from `Categorical`, in the shape (..., K).

    `log_prob` takes the total from each value, which may be lower.
    """

    support = constraints.dependent_property(
        lambda self: constraints.multinomial(self.total_count), is_discrete=True, event_dim=1
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(
                f"Multinomial takes one int as total_count, not a {type(total_count).__name__}"
            )
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        classes = self._draw_classes((self.total_count, *sample_shape)).movedim(0, -1)
        counts = classes.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add_(-1, classes, ops.ones_like(classes)).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        orders = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return orders + weighted(value, self.logits).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        mean_log_factorials = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        orders = math.lgamma(self.total_count + 1) - mean_log_factorials
        return self.total_count * self._class_entropy() - orders
