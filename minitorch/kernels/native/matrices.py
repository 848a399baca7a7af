"""Matrix products, which read transposed and broadcast operands as they lie."""

from typing import Any

from minitorch import _native
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.reals import are_real


def _multiply(plan: Draft, a: Place, b: Place, bias: Place | None) -> Any:
    if not are_real(a, b, bias):
        return NotImplemented
    if output := plan.output():
        c = output.place
        if b.ndim == 2:  # one product with many rows
            a, c = plan.rows(a), plan.rows(c)
        plan.add(_native.steps.multiply(a, b, bias and plan.contiguous(bias), c, output.adds))
    return None


def matmul(plan: Draft, self: Place, mat2: Place) -> Any:
    return _multiply(plan, self, mat2, None)


def outer_sum(plan: Draft, self: Place, other: Place) -> Any:
    return _multiply(plan, plan.rows(self).permuted((1, 0)), plan.rows(other), None)


def linear(plan: Draft, input: Place, weight: Place, bias: Place | None) -> Any:
    return _multiply(plan, input, weight.permuted((1, 0)), bias)
