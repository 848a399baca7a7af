"""Transforms that are made of others, or that only regroup dimensions."""

import math
from collections.abc import Sequence
from typing import Any

from minitorch import ops
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor
from minitorch.distributions import constraints
from minitorch.distributions.transforms.base import Transform
from minitorch.distributions.utils import _sum_rightmost


def rank_change(transform: Transform) -> int:
    return transform.codomain.event_dim - transform.domain.event_dim


class ComposeTransform(Transform):
    """Applies its `parts` one after another."""

    _compared = ("parts",)
    bijective = property(lambda self: all(part.bijective for part in self.parts))
    sign = property(lambda self: math.prod(part.sign for part in self.parts))

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]

    @property
    def domain(self) -> constraints.Constraint:
        """That of the first part, in events that are large enough for every part."""
        event_dim = 0
        for part in reversed(self.parts):
            event_dim = max(event_dim - rank_change(part), part.domain.event_dim)
        first = self.parts[0].domain if self.parts else constraints.real
        return constraints.in_events(first, event_dim)

    @property
    def codomain(self) -> constraints.Constraint:
        """That of the last part, in events that are large enough for every part."""
        last = self.parts[-1].codomain if self.parts else constraints.real
        return constraints.in_events(
            last, self.domain.event_dim + sum(map(rank_change, self.parts))
        )

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for part in reversed(self.parts):
            y = part.inv(y)
        return y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms, event_dim = [], self.domain.event_dim
        for count, part in enumerate(self.parts, 1):
            output = y if count == len(self.parts) else part(x)
            term = part.log_abs_det_jacobian(x, output)
            terms.append(_sum_rightmost(term, event_dim - part.domain.event_dim))
            x, event_dim = output, event_dim + rank_change(part)
        return sum(terms[1:], terms[0]) if terms else ops.zeros_like(x)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return Size(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return Size(shape)

    def __repr__(self) -> str:
        return f"ComposeTransform({', '.join(map(repr, self.parts))})"


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """Takes more of the last dimensions as one event, and sums `log_abs_det_jacobian` over them."""

    _compared = ("base_transform", "reinterpreted_batch_ndims")
    bijective = property(lambda self: self.base_transform.bijective)
    sign = property(lambda self: self.base_transform.sign)
    domain = property(lambda self: self._widened(self.base_transform.domain))
    codomain = property(lambda self: self._widened(self.base_transform.codomain))

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.base_transform = base_transform
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    def _widened(self, constraint: constraints.Constraint) -> constraints.Constraint:
        return constraints.independent(constraint, self.reinterpreted_batch_ndims)

    def _events(self, value: Tensor, constraint: constraints.Constraint) -> Tensor:
        if value.ndim < constraint.event_dim:
            raise ValueError(f"{self} needs {constraint.event_dim} dimensions, not {value.shape}")
        return value

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(self._events(x, self.domain))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(self._events(y, self.codomain))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = self.base_transform.log_abs_det_jacobian(x, y)
        return _sum_rightmost(terms, self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"IndependentTransform({self.base_transform}, {self.reinterpreted_batch_ndims})"


class ReshapeTransform(Transform):
    """Reshapes the last dimensions from `in_shape` to `out_shape`."""

    bijective, _compared = True, ("in_shape", "out_shape")
    domain = property(lambda self: constraints.independent(constraints.real, len(self.in_shape)))
    codomain = property(lambda self: constraints.independent(constraints.real, len(self.out_shape)))

    def __init__(
        self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"ReshapeTransform: {in_shape} and {out_shape} differ in size")

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_before(x.shape, self.in_shape))

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return Size((*_before(shape, self.in_shape), *self.out_shape))

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return Size((*_before(shape, self.out_shape), *self.in_shape))


def _before(shape: Sequence[int], ending: Size) -> Sequence[int]:
    cut = len(shape) - len(ending)
    if cut < 0 or tuple(shape[cut:]) != ending:
        raise ValueError(f"ReshapeTransform: {list(shape)} does not end with {list(ending)}")
    return shape[:cut]


class _Piecewise(Transform):
    """One transform for each piece along a dimension. A subclass says how to cut and join."""

    _split: Any
    _join: Any
    bijective = property(lambda self: all(part.bijective for part in self.transforms))
    domain = property(lambda self: self._joined_set([part.domain for part in self.transforms]))
    codomain = property(lambda self: self._joined_set([part.codomain for part in self.transforms]))

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim

    def _pieces(self, *values: Tensor) -> Any:
        return zip(self.transforms, *map(self._split, values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in self._pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join([part.inv(piece) for part, piece in self._pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        inner = max(part.domain.event_dim for part in self.transforms)
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), inner - part.domain.event_dim)
            for part, *pair in self._pieces(x, y)
        ]
        dim = self.dim % x.ndim
        if dim < x.ndim - self.domain.event_dim:
            return self._join(terms, dim)
        return _sum_rightmost(sum(terms[1:], terms[0]), terms[0].ndim - x.ndim + self.event_dim)


class CatTransform(_Piecewise):
    """Applies each of `tseq` to its piece along `dim`. The pieces have `lengths`, by default 1."""

    _join, _compared = staticmethod(ops.cat), ("transforms", "dim", "lengths")
    length = property(lambda self: sum(self.lengths))

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _joined_set(self, sets: list[constraints.Constraint]) -> constraints.Constraint:
        return constraints.cat(sets, self.dim, self.lengths)


class StackTransform(_Piecewise):
    """Applies each of `tseq` to its slice along `dim`."""

    _join, _compared = staticmethod(ops.stack), ("transforms", "dim")

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.unbind(self.dim)

    def _joined_set(self, sets: list[constraints.Constraint]) -> constraints.Constraint:
        return constraints.stack(sets, self.dim)
