"""The sets in which a distribution's parameters and samples must lie."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import linalg, ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import all_samples

_TOLERANCE = 1e-6


class Constraint:
    """A set, whose members take up the last `event_dim` dimensions of a tensor."""

    is_discrete: Any = False
    event_dim: Any = 0

    def check(self, value: Tensor) -> Tensor:
        """For each number, vector or matrix of `value`, whether it is a member."""
        raise NotImplementedError(f"{type(self).__name__} has no check")

    def _holds(self, value: Tensor) -> bool:
        return bool(all_samples(self.check(value)).all().item())

    def __repr__(self) -> str:
        bounds = (f"{name}={value!s}" for name, value in vars(self).items() if "bound" in name)
        return f"{type(self).__name__.lstrip('_')}({', '.join(bounds)})"


# ---- Numbers ----


class _Real(Constraint):
    """Every number but NaN."""

    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    """0 and 1."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _BoundedBelow(Constraint):
    def __init__(self, lower_bound: Any) -> None:
        self.lower_bound = lower_bound


class _Bounded(Constraint):
    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound


class _GreaterThan(_BoundedBelow):
    """The numbers above a bound."""

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_BoundedBelow):
    """The numbers from a bound upwards."""

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _IntegerGreaterThan(_BoundedBelow):
    """The whole numbers from a bound upwards."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value % 1 == 0) & (value >= self.lower_bound)


class _LessThan(Constraint):
    """The numbers below a bound."""

    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(_Bounded):
    """The numbers between two bounds, both included."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Bounded):
    """The numbers between two bounds, of which the upper is left out."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class _IntegerInterval(_Bounded):
    """The whole numbers between two bounds, both included."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value % 1 == 0) & (value >= self.lower_bound) & (value <= self.upper_bound)


# ---- Vectors ----


class _Simplex(Constraint):
    """Vectors without a negative entry, whose sum is 1."""

    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < _TOLERANCE)


class _OneHot(Constraint):
    """Vectors of zeros with a single 1."""

    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Multinomial(Constraint):
    """Vectors of counts whose sum is at most a bound."""

    is_discrete, event_dim = True, 1

    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


# ---- Matrices ----


class _LowerTriangular(Constraint):
    """Matrices that are zero above the diagonal."""

    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return (value == value.tril()).flatten(-2).all(-1)


class _LowerCholesky(Constraint):
    """Lower triangular matrices with a positive diagonal."""

    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(Constraint):
    """The Cholesky factors of correlation matrices: their rows have length 1."""

    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        tolerance = 10 * value.shape[-1] * dtypes.finfo(value.dtype).eps
        has_unit_rows = ((value.detach().norm(dim=-1) - 1).abs() <= tolerance).all(-1)
        return lower_cholesky.check(value) & has_unit_rows


class _Square(Constraint):
    """Square matrices."""

    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] == value.shape[-1]:
            return self._check_square(value)
        return value.new_zeros(value.shape[:-2], dtype=dtypes.bool_)

    def _check_square(self, value: Tensor) -> Tensor:
        return value.new_ones(value.shape[:-2], dtype=dtypes.bool_)


class _Symmetric(_Square):
    """Matrices that equal their transpose, up to rounding."""

    def _check_square(self, value: Tensor) -> Tensor:
        return value.isclose(value.mT, atol=_TOLERANCE).flatten(-2).all(-1)


class _PositiveSemidefinite(_Symmetric):
    """Symmetric matrices without a negative eigenvalue."""

    def _check_square(self, value: Tensor) -> Tensor:
        return super()._check_square(value) & (linalg.eigvalsh(value.nan_to_num()) >= 0).all(-1)


class _PositiveDefinite(_Symmetric):
    """Symmetric matrices whose eigenvalues are all positive."""

    def _check_square(self, value: Tensor) -> Tensor:
        return super()._check_square(value) & (linalg.cholesky_ex(value).info == 0)


# ---- Sets made of others ----


class _IndependentConstraint(Constraint):
    """Arrays over `reinterpreted_batch_ndims` more dimensions, all of members of another set."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    is_discrete = property(lambda self: self.base_constraint.is_discrete)
    event_dim = property(
        lambda self: self.base_constraint.event_dim + self.reinterpreted_batch_ndims
    )

    def check(self, value: Tensor) -> Tensor:
        if value.ndim < self.event_dim:
            raise ValueError(f"{self} needs {self.event_dim} dimensions, but got {value.shape}")
        members, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        return members.flatten(-count).all(-1) if count else members

    def _holds(self, value: Tensor) -> bool:
        return self.base_constraint._holds(value)

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


def in_events(constraint: Constraint, event_dim: int) -> Constraint:
    """The set, made `independent` over as many dimensions as give its members `event_dim`."""
    missing = event_dim - constraint.event_dim
    return independent(constraint, missing) if missing > 0 else constraint


class MixtureSameFamilyConstraint(Constraint):
    """What all components of a mixture allow. They lie along the last batch dimension."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    is_discrete = property(lambda self: self.base_constraint.is_discrete)
    event_dim = property(lambda self: self.base_constraint.event_dim)

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint})"


class _Joined(Constraint):
    def __init__(self, cseq: Sequence[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim

    is_discrete = property(lambda self: any(part.is_discrete for part in self.cseq))
    event_dim = property(lambda self: max(part.event_dim for part in self.cseq))

    def _check_each(self, pieces: Sequence[Tensor]) -> list[Tensor]:
        return [part.check(piece) for part, piece in zip(self.cseq, pieces, strict=True)]


class _Cat(_Joined):
    """One set for each piece along `dim`. The pieces have `lengths`, by default 1."""

    def __init__(
        self, cseq: Sequence[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)

    def check(self, value: Tensor) -> Tensor:
        return ops.cat(self._check_each(value.split(self.lengths, self.dim)), self.dim)


class _Stack(_Joined):
    """One set for each slice along `dim`."""

    event_dim = property(
        lambda self: (most := max(part.event_dim for part in self.cseq)) + (self.dim + most < 0)
    )

    def check(self, value: Tensor) -> Tensor:
        return ops.stack(self._check_each(value.unbind(self.dim)), self.dim)


# ---- Sets that depend on a distribution's parameters ----


class _Dependent(Constraint):
    """Stands for a set that only an instance knows. Calling it says what is known beforehand."""

    def __init__(
        self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented
    ) -> None:
        self._known = {"is_discrete": is_discrete, "event_dim": event_dim}

    is_discrete = property(lambda self: self._look_up("is_discrete"))
    event_dim = property(lambda self: self._look_up("event_dim"))

    def _look_up(self, name: str) -> Any:
        if self._known[name] is NotImplemented:
            raise NotImplementedError(f"{name} depends on the distribution's parameters")
        return self._known[name]

    def __call__(self, **known: Any) -> "_Dependent":
        return _Dependent(**self._known | known)

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot be checked. Ask an instance for its own.")


class _DependentProperty(property, _Dependent):
    """A decorator, with or without arguments: a property that is `dependent` on its class."""

    def __init__(self, fn: Callable[[Any], Constraint] | None = None, **known: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **known)

    def __call__(self, fn: Callable[[Any], Constraint]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, **self._known)


def is_dependent(constraint: Constraint) -> bool:
    """Whether the constraint stands for one that depends on a distribution's parameters."""
    return isinstance(constraint, _Dependent)


# PyTorch's spellings. One name may be a set, and another a family of sets.
greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
interval, half_open_interval, integer_interval = _Interval, _HalfOpenInterval, _IntegerInterval
multinomial, independent, cat, stack = _Multinomial, _IndependentConstraint, _Cat, _Stack
dependent, dependent_property = _Dependent(), _DependentProperty

real, boolean = _Real(), _Boolean()
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
nonnegative_integer, positive_integer = _IntegerGreaterThan(0), _IntegerGreaterThan(1)
real_vector, simplex, one_hot = independent(real, 1), _Simplex(), _OneHot()
lower_triangular, lower_cholesky = _LowerTriangular(), _LowerCholesky()
corr_cholesky, square, symmetric = _CorrCholesky(), _Square(), _Symmetric()
positive_semidefinite, positive_definite = _PositiveSemidefinite(), _PositiveDefinite()
