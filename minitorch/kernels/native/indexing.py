"""Gathers, scatters and sorts. The steps work out their own loops, and check each index."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, keys
from minitorch.kernels.bounds import WRAPPING
from minitorch.kernels.drafts import Argument, Draft, Place

Indices = Sequence[Place | None]

# As in native/kernels/index.h. A step that is given none of them reads its table.
_REPLACE, _SUM = 0, 1
_COMBINES = {"prod": 2, "amax": 3, "amin": 4}


def _long(plan: Draft, index: Place) -> Place:
    if index.spec.dtype is dtypes.int64:
        return index
    shape, strides = index.shape, index.strides
    distinct = tuple([n if step else min(n, 1) for n, step in zip(shape, strides, strict=True)])
    copy = plan.contiguous(index.viewed(distinct, strides), dtypes.int64)
    pairs = zip(copy.strides, strides, strict=True)
    return copy.viewed(shape, tuple([new if old else 0 for new, old in pairs]))


def index(plan: Draft, self: Place, indices: Indices, caller: str) -> None:
    plan.fits_any_size = True
    indices = [each and _long(plan, each) for each in indices]
    plan.add(_native.steps.index(self, indices, plan.result(), None, caller, caller in WRAPPING))


def index_put_(
    plan: Draft, self: Place, indices: Indices, values: Place, accumulate: bool, caller: str
) -> None:
    plan.fits_any_size = True
    indices = [each and _long(plan, each) for each in indices]
    target, values = _to_combine(plan, self, values, accumulate)
    combine = _SUM if accumulate else _REPLACE
    plan.add(_native.steps.index(target, indices, values, combine, caller, caller in WRAPPING))
    if target is not self:
        plan.copy(self, target)


def _to_combine(plan: Draft, target: Place, values: Place, adds: bool) -> tuple[Place, Place]:
    """The two in one dtype. 16-bit floats add up in float32, and round once."""
    if adds and target.spec.key & keys.HALF:
        target = plan.contiguous(target, dtypes.float32)
    if values.spec.dtype is not target.spec.dtype:
        values = plan.contiguous(values, target.dtype)
    return target, values


def gather(plan: Draft, self: Place, dim: int, index: Place, caller: str) -> None:
    plan.add(_native.steps.index_along(self, dim, _long(plan, index), plan.result(), None, caller))


def scatter_(
    plan: Draft, self: Place, dim: int, index: Place, src: Place, accumulate: bool, caller: str
) -> None:
    target, src = _to_combine(plan, self, src, accumulate)
    combine = _SUM if accumulate else _REPLACE
    plan.add(_native.steps.index_along(target, dim, _long(plan, index), src, combine, caller))
    if target is not self:
        plan.copy(self, target)


def scatter_reduce(
    plan: Draft, self: Place, dim: int, index: Place, src: Place, reduce: str, include_self: bool
) -> Any:
    if self.spec.key & keys.HALF:
        return NotImplemented  # it comes back widened
    result, index = plan.result(), _long(plan, index)
    plan.copy(result, self)
    if not include_self:
        start = src  # an extreme may start from any of its candidates
        if reduce == "prod":
            plan.copy(start := plan.temporary((), self.dtype), 1)
        plan.add(_native.steps.index_along(result, dim, index, start, _REPLACE, "scatter_reduce"))
    combine = _COMBINES[reduce]
    return plan.add(_native.steps.index_along(result, dim, index, src, combine, "scatter_reduce"))


def embedding(plan: Draft, weight: Place, indices: Place, *options: object) -> None:
    index(plan, weight, (indices,), "embedding")


def bag_sums(
    plan: Draft, weight: Place, sources: Place, sinks: Place, scales: Place | None, count: int
) -> None:
    bags = plan.result()
    sources, sinks = (plan.contiguous(rows, dtypes.int64) for rows in (sources, sinks))
    weight, scales = plan.contiguous(weight), scales and plan.contiguous(scales, bags.dtype)
    plan.add(_native.steps.fill_bags(weight, sources, sinks, scales, bags, "embedding_bag"))


def bag_winners(plan: Draft, weight: Place, sources: Place, sinks: Place, count: int) -> None:
    bag_sums(plan, weight, sources, sinks, None, count)  # the step goes by the result's dtype


def require_within(plan: Draft, self: Place, low: Argument, high: Argument, caller: str) -> None:
    plan.add(_native.steps.require_within(self, low, high, caller))


def nonzero(plan: Draft, mask: Place, count: int) -> None:
    plan.add(_native.steps.nonzero(plan.contiguous(mask), plan.result()))


def argsort(plan: Draft, self: Place, dim: int, descending: bool, start: int, stop: int) -> Any:
    if self.ndim and self.shape[dim] >> 32:
        return NotImplemented
    return plan.add(_native.steps.argsort(self, dim, descending, start, plan.result()))


def searchsorted(plan: Draft, boundaries: Place, values: Place, right: bool) -> None:
    boundaries, values = plan.contiguous(boundaries), plan.contiguous(values, boundaries.dtype)
    plan.add(_native.steps.searchsorted(boundaries, values, right, plan.result()))
