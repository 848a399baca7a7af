"""float64 convolution, by matrix products. float32 has the Blocked kernels."""

from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.core.windows import Window
from minitorch.kernels.drafts import Draft, Place


def _convolve(
    plan: Draft, result: str, bias: Place | None, window: Window, groups: int, **operands: Place
) -> Any:
    """Of the input, the weight and the output, two are `operands` and one is the `result`."""
    if any(place.dtype is not dtypes.float64 for place in operands.values()):
        return NotImplemented
    if not plan.is_wanted():
        return None
    target = plan.result()
    places = {name: plan.contiguous(place) for name, place in operands.items()}
    is_direct = target.spec.is_contiguous
    places[result] = target if is_direct else plan.temporary(target.shape, target.dtype)
    images = places["input"], places["weight"], places["output"]
    plan.add(
        _native.steps.convolve(result, *images, bias and plan.contiguous(bias), window, groups)
    )
    if not is_direct:
        plan.copy(target, places[result])
    return None


def forward(
    plan: Draft, input: Place, weight: Place, bias: Place | None, window: Window, groups: int
) -> Any:
    return _convolve(plan, "output", bias, window, groups, input=input, weight=weight)


def input_gradient(
    plan: Draft, grad: Place, weight: Place, bias: Place | None, window: Window, groups: int
) -> Any:
    return _convolve(plan, "input", bias, window, groups, output=grad, weight=weight)


def weight_gradient(plan: Draft, grad: Place, input: Place, window: Window, groups: int) -> Any:
    return _convolve(plan, "weight", None, window, groups, output=grad, input=input)
