"""Matrix products, which read transposed and broadcast operands as they lie."""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.reals import are_real


def _multiply(plan: Draft, a: Place, b: Place, bias: Place | None) -> Any:
    is_narrow = all(x.dtype is dtypes.bfloat16 for x in (a, b, bias) if x)
    if not (is_narrow or are_real(a, b, bias)):
        return NotImplemented
    if not (output := plan.output()):
        return None
    plan.fits_any_size = True
    c, adds = output
    if b.ndim == 2:  # one product with many rows
        a, c = plan.rows(a), plan.rows(c)
    if not is_narrow:
        return plan.add(_native.steps.multiply(a, b, bias and plan.contiguous(bias), c, adds))
    # In a chain these sums are only ever a tile.
    sums = plan.contiguous(c, dtypes.float32) if adds else plan.temporary(c.shape, dtypes.float32)
    a, b = (x if 1 in x.strides[-2:] else _copied(plan, x) for x in (a, b))
    plan.add(_native.steps.multiply(a, b, bias and plan.contiguous(bias, sums.dtype), sums, adds))
    return plan.copy(c, sums)


def _copied(plan: Draft, place: Place) -> Place:
    plan.copy(copy := plan.temporary(place.shape, place.dtype), place)
    return copy


def matmul(plan: Draft, self: Place, mat2: Place) -> Any:
    return _multiply(plan, self, mat2, None)


def outer_sum(plan: Draft, self: Place, other: Place) -> Any:
    return _multiply(plan, plan.rows(self).permuted((1, 0)), plan.rows(other), None)


def linear(plan: Draft, input: Place, weight: Place, bias: Place | None) -> Any:
    return _multiply(plan, input, weight.permuted((1, 0)), bias)
