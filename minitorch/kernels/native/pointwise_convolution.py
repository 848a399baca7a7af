"""A 1x1 convolution of plain float32 images is a product for each image, and needs no reorder."""

import math
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, specs
from minitorch.core.windows import Window
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.lines import along

_LEAST_PIXELS = 64


def suits(window: Window, groups: int, weight: Place, *images: Place) -> bool:
    """A layer that widens is better reordered before than after, should a blocked one follow."""
    outputs, inputs = weight.shape[:2]
    is_pointwise = {*window.kernel, *window.stride, groups} == {1} and not any(window.padding)
    return (
        is_pointwise
        and window.input == window.output
        and 0 < outputs <= inputs
        and math.prod(window.input) >= max(_LEAST_PIXELS, outputs)
        and all(x.dtype is dtypes.float32 and not x.is_blocked for x in (weight, *images))
        and all(x.spec.is_contiguous and x.spec.numel for x in (weight, *images))
    )


def _matrices(plan: Draft, images: Place) -> Place:
    return plan.reshaped(images, (*images.shape[:2], math.prod(images.shape[2:])))


def _for_each_image(weight: Place, images: Place) -> Place:
    return weight.viewed((images.shape[0], *weight.shape[:2]), (0, weight.shape[1], 1))


def forward(plan: Draft, input: Place, weight: Place, bias: Place | None) -> Any:
    if not plan.is_wanted():
        return None
    result = plan.result()
    if not result.spec.is_contiguous:
        return NotImplemented
    sums = _matrices(plan, result)
    if bias:
        plan.copy(sums, bias.viewed((*bias.shape, 1), (*bias.strides, 0)))
    factors = _for_each_image(weight, input), _matrices(plan, input)
    return plan.add(_native.steps.multiply(*factors, None, sums, bool(bias)))


def backward(
    plan: Draft, grad: Place, input: Place, weight: Place, window: Window, groups: int
) -> Any:
    if not suits(window, groups, weight, grad, input):
        return NotImplemented
    grads, weights = _matrices(plan, grad), _for_each_image(weight, input)
    if plan.is_wanted(0):
        sums = _matrices(plan, plan.result(0, specs.like(input.spec)))
        plan.add(_native.steps.multiply(weights.permuted((0, 2, 1)), grads, None, sums, False))
    if plan.is_wanted(1):
        each = plan.temporary(weights.shape, weight.dtype)
        pixels = _matrices(plan, input).permuted((0, 2, 1))
        plan.add(_native.steps.multiply(grads, pixels, None, each, False))
        total = plan.reshaped(plan.result(1, specs.like(weight.spec)), weight.shape[:2])
        along(plan, "sum", (0,), each, total)
    if plan.is_wanted(2):
        along(plan, "sum", (0, 2), grads, plan.result(2, specs.like(weight.spec, weight.shape[:1])))
    return None
