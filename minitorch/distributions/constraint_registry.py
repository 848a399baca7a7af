"""Transforms from free numbers to a constraint's set, for optimising or sampling within it."""

from collections.abc import Callable
from typing import Any

from minitorch.distributions import constraints, transforms
from minitorch.distributions.constraints import Constraint
from minitorch.distributions.transforms import AffineTransform, ComposeTransform, Transform

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Called with a constraint, it gives a transform whose codomain is that set."""

    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Serve a class of constraints by `factory(constraint)`. It is a decorator too."""
        if factory is None:
            return lambda factory: self.register(constraint, factory)
        kind = type(constraint) if isinstance(constraint, Constraint) else constraint
        if not (isinstance(kind, type) and issubclass(kind, Constraint)):
            raise TypeError(f"register takes a constraint or its class, not {constraint!r}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"there is no transform to {constraint}. Register one.")
        return self._registry[type(constraint)](constraint)


def _to_interval(interval: Any) -> Transform:
    low, high = interval.lower_bound, interval.upper_bound
    if isinstance(low, int | float) and isinstance(high, int | float) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _beyond(bound: Any, direction: int) -> Transform:
    return ComposeTransform([transforms.ExpTransform(), AffineTransform(bound, direction)])


def _new_registry() -> ConstraintRegistry:
    """With what `biject_to` and `transform_to` agree on."""
    to = ConstraintRegistry()
    to.register(constraints.real, lambda c: transforms.identity_transform)
    to.register(constraints.greater_than, lambda c: _beyond(c.lower_bound, 1))
    to.register(constraints.greater_than_eq, lambda c: _beyond(c.lower_bound, 1))
    to.register(constraints.less_than, lambda c: _beyond(c.upper_bound, -1))
    to.register(constraints.interval, _to_interval)
    to.register(constraints.half_open_interval, _to_interval)
    to.register(constraints.corr_cholesky, lambda c: transforms.CorrCholeskyTransform())
    to.register(constraints.stack, lambda c: transforms.StackTransform([*map(to, c.cseq)], c.dim))
    to.register(
        constraints.cat, lambda c: transforms.CatTransform([*map(to, c.cseq)], c.dim, c.lengths)
    )
    to.register(
        constraints.independent,
        lambda c: transforms.IndependentTransform(
            to(c.base_constraint), c.reinterpreted_batch_ndims
        ),
    )
    return to


# The first gives bijections, which have a Jacobian. The second's maps may be cheaper and not so.
biject_to, transform_to = _new_registry(), _new_registry()
biject_to.register(constraints.simplex, lambda c: transforms.StickBreakingTransform())
transform_to.register(constraints.simplex, lambda c: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda c: transforms.LowerCholeskyTransform())
for _matrices in (constraints.positive_definite, constraints.positive_semidefinite):
    transform_to.register(_matrices, lambda c: transforms.PositiveDefiniteTransform())
