"""Formulas on blocked floats that need no reorder, which is the usual case.

Where a derivative needs only the sign of each result, the formula leaves a bit for that.
"""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes, keys
from minitorch.core.layouts import BLOCK
from minitorch.core.specs import Spec
from minitorch.kernels.blocked.places import blocked_output, lanes, signs
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.elementwise import Formula


def _has_lanes_for(place: Place, result: Spec) -> bool:
    has_channels = place.ndim == result.ndim and place.shape[1:2] == result.shape[1:2]
    return place.is_blocked and has_channels and place.dtype is result.dtype


def _real_lanes(plan: Draft, result: Spec) -> Place | None:
    """1 for a channel and 0 for padding, shaped to broadcast. None if there is no padding."""
    channels, ones = result.shape[1], (1,) * (result.ndim - 2)
    if not (padding := -channels % BLOCK):
        return None
    mask = plan.temporary((channels + padding,), dtypes.float32)
    plan.copy(mask.narrowed(0, 0, channels), 1)
    plan.copy(mask.narrowed(0, channels, padding), 0)
    return plan.reshaped(mask, (mask.shape[0] // BLOCK, *ones, BLOCK))


def apply(formula: Formula, plan: Draft, *args: Any) -> Any:
    result, places = plan.promised[0], [arg for arg in args if type(arg) is Place]
    assert result
    has_loop = formula.keeps_dtype and result.dtype.is_floating_point
    if not (has_loop and places and all(_has_lanes_for(place, result) for place in places)):
        return NotImplemented
    plan.is_elementwise = True
    inputs: list[Any] = [
        lanes(plan, x) if type(x) is Place else 0 if x is None else x for x in args
    ]
    outputs = [blocked_output(plan, i, result, overwrites=True) for i in range(len(plan.requests))]
    first, masks = outputs[0], formula.has_mask and result.dtype is dtypes.float32
    if masks and first and formula.is_backward and args[1].has_signs:
        bits = signs(plan, inputs[1])
        plan.add(_native.steps.where_positive(first.adds, first.place, bits, inputs[0]))
    elif any(outputs):
        working = dtypes.float32 if result.key & keys.HALF else result.dtype
        mask = _real_lanes(plan, result)
        plan.add(_native.steps.map(formula.loop, working.name, inputs, outputs, mask))
    if masks and first and not formula.is_backward and plan.needs_grad:
        plan.add(_native.steps.find_positive(signs(plan, first.place), first.place))
    return None
