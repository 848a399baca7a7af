"""Optimizer steps: one native step updates all the parameters of a dtype.

Each kernel takes its entry's arguments. native/kernels/optimizers.h lists the states.
"""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core import dtypes
from minitorch.kernels.drafts import Draft, Place
from minitorch.kernels.native.reals import are_real


def _lies_like(place: Place, parameter: Place) -> bool:
    steps = zip(place.shape, place.strides, parameter.strides, strict=True)
    return not place.spec.numel or all(size == 1 or a == b for size, a, b in steps)


def _can_step(parameter: Place, gradient: Place, states: Sequence[Place | None]) -> bool:
    spec = parameter.spec
    return (
        are_real(parameter, gradient, *states)
        and spec.span == spec.numel
        and not spec.may_overlap
        and gradient.shape == spec.shape
        and all(s.shape == spec.shape and _lies_like(s, parameter) for s in states if s)
    )


def _step(plan: Draft, name: str, args: Sequence[Any], option_names: str, counters: int = 1) -> Any:
    """`args` are the parameters, gradients, each kind of counter and state, and the options."""
    names = option_names.split()
    lists, options = args[: -len(names)], dict(zip(names, args[-len(names) :], strict=True))
    absent = [None] * len(lists[0])
    by_dtype: dict[dtypes.dtype, list[Any]] = {}
    for parameter, gradient, *rest in zip(*[places or absent for places in lists], strict=True):
        counts, states = rest[:counters], rest[counters:]
        are_numbers = all(are_real(count) and count.spec.numel == 1 for count in counts)
        if not (are_numbers and _can_step(parameter, gradient, states)):
            return NotImplemented
        if not _lies_like(gradient, parameter):
            room = plan.temporary(parameter.shape, parameter.dtype)
            copy = room.viewed(parameter.shape, parameter.strides)
            plan.copy(copy, gradient)
            gradient = copy
        by_dtype.setdefault(parameter.dtype, []).append((parameter, gradient, states, counts))
    for entries in by_dtype.values():
        plan.add(_native.steps.optimize(name, entries, options))
    return None


def sgd(plan: Draft, *args: Any) -> Any:
    options = "first lr weight_decay maximize momentum dampening nesterov"
    return _step(plan, "sgd", args, options, counters=0)


def adam(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize beta1 beta2 eps decoupled"
    return _step(plan, "adam", args, options)


def adadelta(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize rho eps"
    return _step(plan, "adadelta", args, options)


def adagrad(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize lr_decay eps"
    return _step(plan, "adagrad", args, options)


def rmsprop(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize alpha eps momentum"
    return _step(plan, "rmsprop", args, options)


def adamax(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize beta1 beta2 eps"
    return _step(plan, "adamax", args, options)


def nadam(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize beta1 beta2 eps decoupled momentum_decay"
    return _step(plan, "nadam", args, options, counters=2)


def radam(plan: Draft, *args: Any) -> Any:
    options = "lr weight_decay maximize beta1 beta2 eps decoupled"
    return _step(plan, "radam", args, options)
