"""Batch and group norm on blocked data."""

import math
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, specs
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS
from minitorch.kernels.blocked.places import are_floats, blocked_output, lanes, new_lanes
from minitorch.kernels.drafts import Argument, Draft, Output, Place
from minitorch.kernels.native.normalization import new_statistics

_NORMALIZE = _native.steps.find_loop("normalize")
_STRETCH = 256  # about how many pixels share a partial sum


def _suits(input: Place, grad: Place | None, *per_channel: Place | None) -> bool:
    return (
        input.ndim in BLOCKED_FORMATS
        and input.spec.numel > 0
        and are_floats(input)
        and (grad is None or grad.dtype is input.dtype)
        and all(x is None or x.dtype is dtypes.float32 for x in per_channel)
    )


def _gradients(plan: Draft, input: Place) -> list[Output | None]:
    """The input's may replace the incoming one, since all that is summed before any is written."""
    spec = specs.like(input.spec, input.shape[1:2], dtypes.float32)
    outputs = [blocked_output(plan, overwrites=True), plan.output(1, spec), plan.output(2, spec)]
    plan.is_elementwise = True
    return outputs


def batch_norm(
    plan: Draft,
    input: Place,
    weight: Place | None,
    bias: Place | None,
    running_mean: Place | None,
    running_var: Place | None,
    training: bool,
    momentum: Argument,
    eps: Argument,
) -> Any:
    """Measures the statistics. Applying them is a formula, which the next ones can join."""
    running = running_mean, running_var
    lie_densely = all(x.spec.is_contiguous for x in running if x)
    if not (lie_densely and _suits(input, None, weight, bias, *running)):
        return NotImplemented
    values, channels = lanes(plan, input), input.shape[1]
    blocks, ones = values.shape[1], (1,) * (input.ndim - 2)
    scalings = plan.temporary((blocks, 3, BLOCK), dtypes.float32)
    operands = values, channels, 0, *plan.each_contiguous(weight, bias), scalings
    statistics = new_statistics(plan, input, (channels,))
    plan.add(
        _native.steps.normalize_blocks(*operands, *statistics, eps, *running, momentum, training)
    )
    terms = [
        scalings.viewed((blocks, *ones, BLOCK), (3 * BLOCK, *ones, 1), row * BLOCK)
        for row in range(3)
    ]
    outputs = [Output(new_lanes(plan))]
    return plan.add(_native.steps.map(_NORMALIZE, "float32", [values, *terms], outputs, None))


def batch_norm_backward(
    plan: Draft,
    grad: Place,
    input: Place,
    weight: Place | None,
    mean: Place,
    invstd: Place,
    training: bool,
    eps: Argument,
) -> Any:
    if not _suits(input, grad, weight, mean, invstd):
        return NotImplemented
    values = lanes(plan, grad), lanes(plan, input)
    batch, blocks, *spatial, _ = values[0].shape
    pixels = math.prod(spatial)
    images = math.gcd(batch, 1 << (_STRETCH // (pixels + 1)).bit_length())
    stretches = math.gcd(pixels, 1 << (pixels // (8 * _STRETCH)).bit_length())
    sums = plan.temporary((batch // images, blocks, stretches, 2, BLOCK), dtypes.float64)
    saved = plan.each_contiguous(weight, mean, invstd)
    plan.add(_native.steps.gradient_sums(sums, *values, saved[1]))
    operands = *values, input.shape[1], 0, *saved, _gradients(plan, input)
    return plan.add(_native.steps.normalize_blocks_backward(*operands, sums, training))


def group_norm(
    plan: Draft, input: Place, weight: Place | None, bias: Place | None, groups: int, eps: Argument
) -> Any:
    if not _suits(input, None, weight, bias):
        return NotImplemented
    operands = lanes(plan, input), input.shape[1], groups, *plan.each_contiguous(weight, bias)
    results = new_lanes(plan), *new_statistics(plan, input, (input.shape[0], groups))
    return plan.add(_native.steps.normalize_blocks(*operands, *results, eps, None, None, 0, True))


def group_norm_backward(
    plan: Draft,
    grad: Place,
    input: Place,
    weight: Place | None,
    mean: Place,
    invstd: Place,
    groups: int,
    eps: Argument,
) -> Any:
    if not _suits(input, grad, weight, mean, invstd):
        return NotImplemented
    values, saved = (
        (lanes(plan, grad), lanes(plan, input)),
        plan.each_contiguous(weight, mean, invstd),
    )
    operands = *values, input.shape[1], groups, *saved, _gradients(plan, input)
    return plan.add(_native.steps.normalize_blocks_backward(*operands, None, True))
