"""What every distribution has."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

from minitorch.autograd import no_grad
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import all_samples
from minitorch.distributions.constraints import Constraint, _Dependent
from minitorch.distributions.utils import lazy_property


def _missing(name: str) -> Any:
    """An attribute that a subclass may define or assign."""

    def refuse(self: "Distribution") -> None:
        raise self._lacks(name)

    refuse.__doc__ = f"The {name} of each distribution of the batch."
    return lazy_property(refuse)


class Distribution:
    """A batch of distributions. Samples have the shape sample_shape + batch_shape + event_shape."""

    has_rsample: Any = False
    has_enumerate_support: Any = False
    arg_constraints: ClassVar[Any] = {}  # by the parameter's name
    support, mean, mode, variance = map(_missing, ("support", "mean", "mode", "variance"))
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            given = vars(self)
            for name, constraint in self.arg_constraints.items():
                if isinstance(given.get(name), Tensor) and not isinstance(constraint, _Dependent):
                    self._require(name, given[name], constraint)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1 stored the shapes under their public names."""
        shapes = ("batch_shape", "event_shape")
        vars(self).update({f"_{k}" if k in shapes else k: value for k, value in state.items()})

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Whether distributions check their parameters, and the values given to `log_prob`."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args takes True or False, not {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one sample of one distribution."""
        return self._event_shape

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
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        """An old spelling of `sample((n,))`."""
        warnings.warn("sample_n(n) is deprecated. Use sample((n,)).", FutureWarning, stacklevel=2)
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, at `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample up to `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Each possible value, along a new first dimension. Without `expand`, batch sizes are 1."""
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        """The entropy of each distribution of the batch."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """exp(entropy)"""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Any:
        """The same distributions, broadcast to a larger batch. No parameter is copied."""
        constrained = [vars(kind).get("arg_constraints") for kind in type(self).__mro__]
        names = set(self.arg_constraints).union(*[c for c in constrained if isinstance(c, dict)])
        rank = len(self._batch_shape)
        parameters = {
            name: value.expand((*batch_shape, *value.shape[rank:]))
            for name, value in vars(self).items()
            if name in names and isinstance(value, Tensor)
        }
        parameters |= self._expanded_parts(Size(batch_shape))
        if not parameters:
            raise self._lacks("expand")
        new = object.__new__(type(self)) if _instance is None else _instance
        vars(new).update(vars(self) | parameters | vars(new), _batch_shape=Size(batch_shape))
        return new

    def _expanded_parts(self, batch_shape: Size) -> dict[str, Any]:
        """For `expand`: the distributions that this one is made of, by their attributes."""
        return {}

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        """For the `expand` of a subclass: the blank object to fill."""
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise self._lacks("expand for its own __init__")
        return object.__new__(type(self)) if _instance is None else _instance

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        """For `enumerate_support`: puts the batch's dimensions after the first."""
        values = values.reshape(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def _lacks(self, what: str) -> Exception:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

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
        events = self._event_shape
        if events and value.shape[-len(events) :] != events:
            raise ValueError(f"{name}: a value of {value.shape} does not end with {events}")
        try:
            support = self.support
        except NotImplementedError:
            return
        self._require("the value", value, support)

    def _require(self, what: str, value: Tensor, constraint: Constraint) -> None:
        if not constraint._holds(value.detach()):
            raise ValueError(
                f"{type(self).__name__}: {what} must satisfy the constraint {constraint}, "
                f"but is\n{all_samples(value)}"
            )

    def __repr__(self) -> str:
        known = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{k}: {v if v.numel() == 1 else v.shape}" for k, v in known.items())
        return f"{type(self).__name__}({', '.join(shown)})"
