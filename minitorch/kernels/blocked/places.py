"""The places of blocked values in a plan."""

import math
from collections.abc import Callable

from minitorch import _native
from minitorch.core import buffers, dtypes, trace
from minitorch.core.layouts import wastes_blocks
from minitorch.core.specs import Spec
from minitorch.kernels.drafts import Draft, Output, Place


def are_floats(place: Place) -> bool:
    """Whether it has a dtype that the kernels take for activations."""
    return place.dtype is dtypes.float32 or place.dtype is dtypes.bfloat16


def lanes(plan: Draft, place: Place, is_a_reorder: bool = True) -> Place:
    """A tensor's blocked values: as they lie, or else in a temporary.

    To the trace, padding one value for each channel is no reorder.
    """
    if place.is_blocked:
        return _opened(plan, place)
    copy = _temporary(plan, place.spec)
    _reorder(plan, True, copy, place, is_a_reorder)
    return copy


def plain(plan: Draft, place: Place) -> Place:
    """A tensor's plain values. One that is blocked stays so."""
    if not place.is_blocked:
        return place
    copy = plan.temporary(place.shape, place.dtype)
    _reorder(plan, False, _opened(plan, place), copy)
    return copy


def new_lanes(plan: Draft, index: int = 0, spec: Spec | None = None) -> Place:
    """The values of a new blocked result."""
    return _opened(plan, plan.result(index, spec))


def blocked_output(
    plan: Draft, index: int = 0, spec: Spec | None = None, overwrites: bool = False
) -> Output | None:
    """As `Draft.output`. Unless the kernel `overwrites`, it serves only a sum to add to."""
    (kind, target), spec = plan.requests[index], spec or plan.promised[index]
    if kind == "skip":
        return None
    assert spec
    fits = target and target.is_blocked and (target.shape, target.dtype) == (spec.shape, spec.dtype)
    if target and fits and (kind == "add" or overwrites):
        plan.results[index] = target.slot
        return Output(_opened(plan, target), kind == "add")
    return Output(new_lanes(plan, index, spec))


def compact_output(plan: Draft, write: Callable[[Output], None]) -> None:
    """Has the only output written, in blocks unless it would then keep much padding alive."""
    spec = plan.promised[0]
    assert spec
    if plan.is_wanted() and wastes_blocks(spec.shape):
        write(Output(values := _temporary(plan, spec)))
        _reorder(plan, False, values, plan.result())
    elif output := blocked_output(plan):
        write(output)


def signs(plan: Draft, values: Place) -> Place:
    """A bit for each value: those that it has if the steps only read it, and else new ones."""
    bits = plan.temporary(values.shape[:-1], dtypes.int16)
    plan.blocks[values.slot] = plan.blocks[values.slot][0], bits.slot
    return bits


def _temporary(plan: Draft, spec: Spec) -> Place:
    return plan.temporary(buffers.spec_in_blocks(spec.shape, spec.dtype).shape, spec.dtype)


def _opened(plan: Draft, place: Place) -> Place:
    plan.blocks.setdefault(place.slot, (place.spec, None))
    plan.slots[place.slot] = spec = buffers.spec_in_blocks(place.shape, place.dtype)
    return Place(place.slot, spec)


def _reorder(plan: Draft, packs: bool, values: Place, other: Place, is_traced: bool = True) -> None:
    shape = other.shape
    merged = plan.reshaped(other, (*shape[:2], math.prod(shape[2:])))
    step = _native.steps.reorder(packs, values, merged)

    def observe(run: Callable[[], None]) -> None:
        with trace.timing(buffers.reorder_event(packs, shape)):
            run()

    plan.add(_native.steps.observed(step, observe) if is_traced and trace.listeners else step)
