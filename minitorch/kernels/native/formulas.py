"""Every `elementwise` entry, and its fused derivatives."""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes, keys
from minitorch.core.specs import Spec
from minitorch.kernels.drafts import Argument, Draft, Place
from minitorch.kernels.elementwise import Formula


def apply(formula: Formula, plan: Draft, *args: Any) -> Any:
    if formula.loop is None:
        return NotImplemented
    inputs = []
    for arg in args:
        if type(arg) is Place and arg.is_blocked:
            return NotImplemented
        inputs.append(0 if arg is None else arg)
    result = plan.promised[0]
    assert result is not None
    working = working_dtype(formula, result, args)
    plan.is_elementwise = plan.fits_any_size = True
    outputs = []
    for i, (kind, target) in enumerate(plan.requests):
        outputs.append(plan.output(i, _as_written(result, target) if kind == "inplace" else result))
    if any(outputs):
        plan.add(_native.steps.map(formula.loop, working.name, inputs, outputs, None))
    return None


def working_dtype(formula: Formula, result: Spec, args: tuple[Any, ...]) -> dtypes.dtype:
    if formula.typing.result == "bool":
        return formula.typing.dtypes(tuple(map(_for_rules, args)))[0]
    return dtypes.float32 if result.key & keys.HALF else result.dtype


def _for_rules(arg: Any) -> Any:
    return arg.spec if type(arg) is Place else arg.example if type(arg) is Argument else arg


def _as_written(result: Spec, target: Place | None) -> Spec:
    """A narrower target takes the result a strip at a time."""
    if target is None or target.is_blocked or target.shape != result.shape:
        return result
    narrow, wide = target.dtype, result.dtype
    is_narrower = narrow.category == wide.category and narrow.itemsize < wide.itemsize
    return target.spec if is_narrower else result
