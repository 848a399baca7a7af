"""Formulas on blocked floats. Their values broadcast like any others.

Where a derivative needs only the sign of each result, the formula leaves a bit for that.
"""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.core.layouts import BLOCK
from minitorch.core.specs import Spec
from minitorch.kernels.blocked.places import blocked_output, lanes, plain, signs
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.native import formulas as on_plain


def apply(formula: Formula, plan: Draft, *args: Any) -> Any:
    if formula.loop is None or not (result := plan.promised[0]):
        return NotImplemented
    working = on_plain.working_dtype(formula, result, args)
    if not working.is_floating_point:
        return NotImplemented
    kind, target = plan.requests[0]
    is_in_place = kind == "inplace" and not formula.is_backward
    deciding = args[:1] if is_in_place else args
    if not any(type(x) is Place and _has_lanes_for(x, result) for x in deciding):
        return on_plain.apply(
            formula, plan, *[plain(plan, x) if type(x) is Place else x for x in args]
        )

    plan.is_elementwise = True
    inputs = [_operand(plan, x, result) for x in args]
    outputs = [blocked_output(plan, i, result, overwrites=True) for i in range(len(plan.requests))]
    first, masks = outputs[0], formula.has_mask and result.dtype is dtypes.float32
    if masks and first and formula.is_backward and _has_signs_for(args[1], args[0]):
        bits = signs(plan, inputs[1])
        return plan.add(_native.steps.where_positive(first.adds, first.place, bits, inputs[0]))
    if any(outputs):
        mask = _real_lanes(plan, result)
        plan.add(_native.steps.map(formula.loop, working.name, inputs, outputs, mask))
    if first and is_in_place and target and target.is_blocked and target.dtype is not result.dtype:
        plan.copy(lanes(plan, target), first.place)
        plan.results[0] = target.slot
    elif first and masks and not formula.is_backward and plan.needs_grad:
        plan.add(_native.steps.find_positive(signs(plan, first.place), first.place))
    return None


def _has_lanes_for(place: Place, result: Spec) -> bool:
    """Whether it is blocked, on the channels of that result."""
    return place.is_blocked and place.ndim == result.ndim and place.shape[1] == result.shape[1]


def _has_signs_for(saved: Place, grad: Place) -> bool:
    return saved.has_signs and grad.is_blocked and grad.shape == saved.shape


def _operand(plan: Draft, arg: Any, result: Spec) -> Any:
    """A number, or values that broadcast against the result's."""
    if type(arg) is not Place:
        return 0 if arg is None else arg
    if _has_lanes_for(arg, result):
        return lanes(plan, arg)
    if arg.is_blocked and arg.ndim == result.ndim:  # one channel, against many
        return lanes(plan, arg).narrowed(arg.ndim, 0, 1)
    place, new = plain(plan, arg), result.ndim - arg.ndim
    dims = zip(place.shape, place.strides, strict=True)
    shape = (*(1,) * new, *[size if stride else min(size, 1) for size, stride in dims])
    strides = (*(0,) * new, *place.strides)
    if shape[1] == 1:
        return place.viewed((*shape, 1), (*strides, 0))
    return lanes(plan, place.viewed(shape, strides), is_a_reorder=set(shape[2:]) != {1})


def _real_lanes(plan: Draft, result: Spec) -> Place | None:
    """1 for a channel and 0 for padding, shaped to broadcast. None if there is no padding."""
    channels, ones = result.shape[1], (1,) * (result.ndim - 2)
    if not (padding := -channels % BLOCK):
        return None
    mask = plan.temporary((channels + padding,), dtypes.float32)
    plan.copy(mask.narrowed(0, 0, channels), 1)
    plan.copy(mask.narrowed(0, channels, padding), 0)
    return plan.reshaped(mask, (mask.shape[0] // BLOCK, *ones, BLOCK))
