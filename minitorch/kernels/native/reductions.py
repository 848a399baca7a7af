"""Reductions over `dim`, a sorted tuple, and their gradients."""

from typing import Any

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.kernels.drafts import Argument, Draft, Place
from minitorch.kernels.native.lines import accumulate, along


def sum_(plan: Draft, self: Place, dim: Shape, *options: object) -> None:
    accumulate(plan, "sum", dim, self)


def mean(plan: Draft, self: Place, dim: Shape, *options: object) -> None:
    accumulate(plan, "mean", dim, self)


def prod(plan: Draft, self: Place, dim: Shape, *options: object) -> None:
    accumulate(plan, "prod", dim, self)


def all_(plan: Draft, self: Place, dim: Shape, keepdim: bool) -> None:
    along(plan, "all", dim, self, plan.result(), dtype=dtypes.bool_)


def any_(plan: Draft, self: Place, dim: Shape, keepdim: bool) -> None:
    along(plan, "any", dim, self, plan.result(), dtype=dtypes.bool_)


def amax(plan: Draft, self: Place, dim: Shape | None = None, keepdim: bool = False) -> None:
    along(plan, "amax", range(self.ndim) if dim is None else dim, self, plan.result())


def amin(plan: Draft, self: Place, dim: Shape | None = None, keepdim: bool = False) -> None:
    along(plan, "amin", range(self.ndim) if dim is None else dim, self, plan.result())


def max_along(plan: Draft, self: Place, dim: int, keepdim: bool) -> None:
    along(plan, "max", (dim,), self, plan.result(0), plan.result(1))


def min_along(plan: Draft, self: Place, dim: int, keepdim: bool) -> None:
    along(plan, "min", (dim,), self, plan.result(0), plan.result(1))


def _positions(plan: Draft, kernel: str, input: Place, dim: int | None) -> None:
    result = plan.result()
    if dim is None:
        input, dim, result = plan.reshaped(input, (input.spec.numel,)), 0, result.viewed((), ())
    along(plan, kernel, (dim,), input, None, result)


def argmax(plan: Draft, self: Place, dim: int | None, keepdim: bool) -> None:
    _positions(plan, "max", self, dim)


def argmin(plan: Draft, self: Place, dim: int | None, keepdim: bool) -> None:
    _positions(plan, "min", self, dim)


def extreme_backward(plan: Draft, grad: Place, input: Place, extreme: Place, dim: Shape) -> None:
    along(plan, "extreme_backward", dim, input, extreme, grad, plan.output())


def variance(
    plan: Draft, self: Place, dim: Shape, keepdim: bool, freedom: Argument, root: bool
) -> None:
    along(plan, "variance", dim, self, plan.result(), numbers=(freedom, root))


def variance_backward(
    plan: Draft, grad: Place, input: Place, root: Place | None, dim: Shape, freedom: Argument
) -> Any:
    if input.is_blocked:
        return NotImplemented  # it stays so
    output = plan.output()
    return along(plan, "variance_backward", dim, input, root, grad, output, numbers=(freedom,))


def norm(plan: Draft, self: Place, dim: Shape, keepdim: bool) -> None:
    along(plan, "norm", dim, self, plan.result())


def norm_backward(plan: Draft, grad: Place, input: Place, norm: Place, dim: Shape) -> Any:
    if input.is_blocked:
        return NotImplemented
    return along(plan, "norm_backward", dim, input, norm, grad, plan.output())


def distance(plan: Draft, a: Place, b: Place, p: Argument) -> None:
    along(plan, "distance", (a.ndim - 1,), a, b, plan.result(), numbers=(p,))


def distance_backward(
    plan: Draft, grad: Place, a: Place, b: Place, distances: Place, p: Argument
) -> None:
    distances, grad = (x.viewed((*x.shape, 1), (*x.strides, 0)) for x in (distances, grad))
    dims = [dim for dim, size in enumerate(a.shape) if size == 1]
    along(plan, "distance_backward", dims, a, b, distances, grad, plan.output(), numbers=(p,))
