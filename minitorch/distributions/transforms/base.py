"""What every transform has."""

import copy
from collections.abc import Sequence
from typing import Any

from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor


class Transform:
    """A map from `domain` to `codomain`. `t(x)` applies it, and `t.inv(y)` its inverse.

    A subclass gives those two sets, `bijective`, `_call`, `_inverse` and `log_abs_det_jacobian`.
    With `cache_size=1` it remembers its last pair of tensors, so that `t.inv(t(x))` is `x` itself
    even where the inverse would be inexact.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    _cache_size = 0
    _cached_x_y: tuple[Any, Any] = (None, None)
    _compared: tuple[str, ...] | None = None  # the attributes in which equal transforms agree

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, not {cache_size}")
        self._cache_size = cache_size
        super().__init__()  # for a transform that is a Module too

    @property
    def event_dim(self) -> int:
        """How many of the last dimensions one input takes up, if an output takes as many."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{self} changes the rank. Ask its domain or codomain for event_dim.")
        return self.domain.event_dim

    @property
    def inv(self) -> "Transform":
        """The inverse, which shares this transform's cache."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where a map of numbers rises, and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    def with_cache(self, cache_size: int = 1) -> "Transform":
        """The same map, with a cache of this size."""
        if cache_size == self._cache_size:
            return self
        other = copy.copy(self)
        other._cache_size = Transform(cache_size)._cache_size
        return other

    def __call__(self, x: Tensor) -> Tensor:
        last_x, y = self._cached_x_y
        if x is not last_x:
            y = self._call(x)
            self._remember(x, y)
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        x, last_y = self._cached_x_y
        if y is not last_y:
            x = self._inverse(y)
            self._remember(x, y)
        return x

    def _remember(self, x: Tensor, y: Tensor) -> None:
        if self._cache_size:
            self._cached_x_y = x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no _inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """log |det dy/dx| for each event, given an input and its output."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Size:
        """The shape of the output, for an input of this shape."""
        return Size(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        """The shape of the input, for an output of this shape."""
        return Size(shape)

    def __eq__(self, other: object) -> bool:
        if self is other or self._compared is None or type(self) is not type(other):
            return self is other
        return all(_equal(getattr(self, name), getattr(other, name)) for name in self._compared)

    def __hash__(self) -> int:
        return hash(type(self))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cached_x_y"}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _equal(first: Any, second: Any) -> bool:
    same = first == second
    return bool(same.all()) if isinstance(same, Tensor) else same


class _InverseTransform(Transform):
    _compared = ("inv",)

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    inv = property(lambda self: self._inv)
    domain = property(lambda self: self._inv.codomain)
    codomain = property(lambda self: self._inv.domain)
    bijective = property(lambda self: self._inv.bijective)
    sign = property(lambda self: self._inv.sign)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv})"
