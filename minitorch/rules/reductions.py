"""Reductions over `dim`, a sorted tuple, and scans along one dimension."""

from collections.abc import Sequence

from minitorch.core import dtypes, shapes
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like, order_of
from minitorch.rules import Loose


def _reduced(self: Spec, dims: Sequence[int], keepdim: bool, dtype: dtypes.dtype | None) -> Spec:
    sizes = enumerate(self.shape)
    if keepdim:
        return like(self, tuple([1 if dim in dims else size for dim, size in sizes]), dtype)
    return like(self, tuple([size for dim, size in sizes if dim not in dims]), dtype)


def _accumulated(self: Spec, dtype: dtypes.dtype | None) -> dtypes.dtype:
    return dtype or (self.dtype if self.dtype.is_inexact else dtypes.int64)


def total(self: Spec, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Spec:
    return _reduced(self, dim, keepdim, _accumulated(self, dtype))


def mean(self: Spec, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Spec:
    if not (dtype or self.dtype).is_inexact:
        raise RuntimeError(
            f"mean: the dtype must be floating point, not {dtype or self.dtype}. Use float()."
        )
    return _reduced(self, dim, keepdim, dtype)


def measure(self: Spec, dim: Shape, keepdim: bool, *options: object) -> Spec:
    return _reduced(self, dim, keepdim, None)


def gradient(grad: Spec, input: Spec, *options: object) -> Loose:
    return Loose(like(input, order=order_of(input)))


def extreme(self: Spec, dim: Shape | int | None, keepdim: bool) -> Spec:
    dims = range(self.ndim) if dim is None else (dim,) if isinstance(dim, int) else dim
    if self.ndim and any(self.shape[d] == 0 for d in dims):
        error = RuntimeError if isinstance(dim, tuple) and len(dim) == self.ndim > 1 else IndexError
        raise error(
            f"Expected reduction dim {dim} of shape {list(self.shape)} to have non-zero size"
        )
    return _reduced(self, dims, keepdim, None)


def place_of_extreme(self: Spec, dim: int | None, keepdim: bool) -> Spec:
    return like(extreme(self, dim, keepdim), None, dtypes.int64)


def extreme_with_place(self: Spec, dim: int, keepdim: bool) -> tuple[Spec, Spec]:
    return extreme(self, dim, keepdim), place_of_extreme(self, dim, keepdim)


def extreme_of_all(self: Spec) -> Spec:
    if not self.numel:
        raise RuntimeError(
            f"a tensor of shape {list(self.shape)} has no largest or smallest element"
        )
    return like(self, ())


def truth(self: Spec, dim: Shape, keepdim: bool) -> Spec:
    """As in PyTorch, bytes stay bytes."""
    return _reduced(self, dim, keepdim, self.dtype if self.dtype is dtypes.uint8 else dtypes.bool_)


def distance(a: Spec, b: Spec, p: float) -> Spec:
    return like(a, shapes.broadcast("cdist", a.shape[:-1], b.shape[:-1]))


def scan(self: Spec, dim: int, dtype: dtypes.dtype | None) -> Spec:
    return like(self, None, _accumulated(self, dtype))


def leaders(self: Spec, *options: object) -> Spec:
    return like(self, None, dtypes.int64)


def same_shape(self: Spec, *options: object) -> Spec:
    return like(self)
