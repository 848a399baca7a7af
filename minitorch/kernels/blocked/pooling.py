"""Max and average pooling on blocked data."""

import math
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, specs
from minitorch.core.layouts import wastes_blocks
from minitorch.core.windows import Averaging, Window
from minitorch.kernels.blocked.places import are_floats, blocked_output, lanes, new_lanes
from minitorch.kernels.drafts import Draft, Output, Place


def max_pool(plan: Draft, input: Place, window: Window) -> Any:
    if wastes_blocks(input.shape) or not are_floats(input):
        return NotImplemented
    pooled = plan.promised[0]
    assert pooled
    dtype = dtypes.uint8 if math.prod(window.kernel) <= 256 else dtypes.int32
    taps = new_lanes(plan, 1, specs.like(pooled, None, dtype, specs.channels_last(pooled)))
    operands = lanes(plan, input), Output(new_lanes(plan)), False, taps
    return plan.add(_native.steps.max_pool_blocks(*operands, input.shape[1], window))


def max_pool_backward(plan: Draft, grad: Place, taps: Place, window: Window) -> Any:
    """For the taps that `max_pool` has given."""
    if not (are_floats(grad) and (taps.is_blocked or taps.dtype is dtypes.uint8)):
        return NotImplemented
    if output := blocked_output(plan):
        operands = lanes(plan, grad), output, True, lanes(plan, taps)
        plan.add(_native.steps.max_pool_blocks(*operands, grad.shape[1], window))
    return None


def _average(
    plan: Draft, source: Place, output: Output | None, is_backward: bool, averaging: Averaging
) -> None:
    if output:
        options = averaging.window, averaging.count_include_pad, averaging.divisor or 0
        plan.add(_native.steps.average_blocks(lanes(plan, source), output, is_backward, *options))


def avg_pool(plan: Draft, input: Place, averaging: Averaging) -> Any:
    if wastes_blocks(input.shape) or not are_floats(input):
        return NotImplemented
    return _average(plan, input, Output(new_lanes(plan)), False, averaging)


def avg_pool_backward(plan: Draft, grad: Place, averaging: Averaging) -> Any:
    if wastes_blocks((*grad.shape[:2], *averaging.input)) or not are_floats(grad):
        return NotImplemented
    return _average(plan, grad, blocked_output(plan), True, averaging)
