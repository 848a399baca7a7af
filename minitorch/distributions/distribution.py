"""What every distribution has."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.core.dtypes import get_default_dtype
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions.constraints import Constraint


class Distribution:
    """A batch of distributions. Samples have the shape sample_shape + batch_shape + event_shape."""

    has_rsample = False
    arg_constraints: ClassVar[dict[str, Constraint]] = {}  # by the parameter's name
    support: Any
    mean: Any
    variance: Any
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._parameters().items():
                self._require(name, value, self.arg_constraints[name])

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Whether distributions check their parameters, and the values given to `log_prob`."""
        Distribution._validate_args = value

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw samples, without history."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw samples that are differentiable in the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, at `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def entropy(self) -> Tensor:
        """The entropy of each distribution of the batch."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    def perplexity(self) -> Tensor:
        """exp(entropy)"""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> "Distribution":
        """The same distributions, broadcast to a larger batch."""
        expanded = copy.copy(self)
        expanded.batch_shape = Size(batch_shape)
        for name, value in self._parameters().items():
            setattr(
                expanded, name, value.expand(*batch_shape, *value.shape[len(self.batch_shape) :])
            )
        return expanded

    def _parameters(self) -> dict[str, Tensor]:
        """Those that were given, or have been computed since."""
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        name, shape = type(self).__name__, self._extended_shape()
        if not isinstance(value, Tensor):
            raise ValueError(
                f"{name}: the value must be a tensor, but got a {type(value).__name__}"
            )
        sizes = zip(reversed(value.shape), reversed(shape), strict=False)
        if any(a != b and 1 not in (a, b) for a, b in sizes):
            raise ValueError(f"{name}: a value of {value.shape} does not broadcast with {shape}")
        self._require("the value", value, self.support)

    def _require(self, what: str, value: Tensor, constraint: Constraint) -> None:
        if not constraint.check(value.detach()).all():
            raise ValueError(f"{type(self).__name__}: {what} must be {constraint}, but is\n{value}")

    def __repr__(self) -> str:
        shown = (f"{k}: {v if v.numel() == 1 else v.shape}" for k, v in self._parameters().items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _options_of(tensor: Tensor) -> dict[str, Any]:
    return {"dtype": tensor.dtype, "device": tensor.device}


def broadcast_all(*values: Tensor | float) -> Sequence[Tensor]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor, if any."""
    for value in values:
        if not isinstance(value, Tensor) and not hasattr(value, "__float__"):
            raise ValueError(f"a parameter is a tensor or a number, not a {type(value).__name__}")
    first = next((v for v in values if isinstance(v, Tensor)), None)
    like = {"dtype": get_default_dtype()} if first is None else _options_of(first)
    tensors = [v if isinstance(v, Tensor) else ops.tensor(v, **like) for v in values]
    return ops.broadcast_tensors(*tensors)
