"""A user's rule needs no specs: it gets tensors on the meta device, and returns tensors."""

from collections.abc import Callable
from typing import Any

from minitorch import _native
from minitorch.core import devices, specs
from minitorch.core.layouts import strided
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor


def on_meta_tensors(op: str, count: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """The rule of an op with `count` results."""

    def rule(*args: Any) -> tuple[Spec, ...]:
        places: list[devices.device] = []
        returned = function(*_stand_in(args, places))
        results = tuple(returned) if isinstance(returned, tuple | list) else (returned,)
        if count and (len(results) != count or not all(isinstance(x, Tensor) for x in results)):
            raise TypeError(
                f"{op}: its rule must return a tensor for each of {count} results, as from "
                f"x.new_empty(shape), but returned {returned!r}"
            )
        device = next((place for place in places if place is not devices.cpu), devices.cpu)
        return tuple([_moved(result._spec, device) for result in results[:count]])

    return rule


def _stand_in(value: Any, places: list[devices.device]) -> Any:
    """`places` collects the devices."""
    if isinstance(value, Spec):
        places.append(value.device)
        return _native.core.empty(_moved(value, devices.meta))
    if isinstance(value, devices.device):
        places.append(value)
        return devices.meta
    if type(value) in (tuple, list):
        return type(value)([_stand_in(item, places) for item in value])
    return value


def _moved(spec: Spec, device: devices.device) -> Spec:
    if spec.layout is not strided:
        return specs.dense(spec.shape, spec.dtype, device)
    return Spec(spec.shape, spec.strides, spec.dtype, device, strided)
