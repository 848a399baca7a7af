"""Every `elementwise` entry, and its fused derivatives."""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.elementwise import Formula


def apply(formula: Formula, plan: Draft, *args: Any) -> Any:
    places = [arg for arg in args if type(arg) is Place]
    if formula.loop is None or any(place.is_blocked for place in places):
        return NotImplemented
    if any(spec is None or spec.dtype is not dtypes.float32 for spec in plan.promised):
        return NotImplemented
    plan.is_elementwise = True
    inputs = [
        plan.contiguous(arg, dtypes.float32)
        if type(arg) is Place and arg.dtype is not dtypes.float32
        else arg or 0
        for arg in args
    ]
    outputs = list(map(plan.output, range(len(plan.requests))))
    if any(outputs):
        plan.add(_native.steps.map(formula.loop, inputs, outputs))
    return None
