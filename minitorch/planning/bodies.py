"""How a plan gets its results: as a view, by native steps, or from a kernel in Python."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.core import keys, shapes, trace
from minitorch.core.nested import map_tensors
from minitorch.core.requests import Request
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor, from_blocked
from minitorch.kernels.drafts import Draft
from minitorch.kernels.protocol import Route
from minitorch.planning import meta, routes
from minitorch.planning.calls import Call
from minitorch.planning.routing import traced, unrecorded, with_fallback
from minitorch.planning.sparse import refuse_filling
from minitorch.rules import View
from minitorch.rules.pointwise import check_target

if TYPE_CHECKING:
    from minitorch.planning.op import Op

Body = Any
_NOT_NATIVE = keys.CUDA | keys.LAYOUTS | keys.NUMPY_ONLY


def choose(call: Call) -> Body:
    op, key = call.op, call.key
    view = call.results[0] if call.results else None
    if type(view) is View and (view.keeps_format or not key & keys.LAYOUTS):
        if view.keeps_format or not trace.listeners:
            return _view(op, view)
        backend = "cuda" if key & keys.CUDA else "strided"
        return _in_python(call, traced(op, backend, op.name, _as_route(call, _view(op, view))))
    if key & keys.META:
        return _without_values(call)
    backends = ("Blocked", "Native") if call.is_blocked else ("Native", "Blocked")
    for backend in () if key & _NOT_NATIVE else backends:
        if steps := _steps(call, backend):
            return _by_steps(call, backend, steps)
    return _in_python(call, routes.find(op, key))


def _by_steps(call: Call, backend: str, steps: Body) -> Body:
    op, key = call.op, call.key
    leaves_blocks = call.is_blocked and backend == "Native"
    if leaves_blocks and routes.widens_for_blocked(op, key):
        return _in_python(call, routes.find(op, key))
    prefers_blocked = leaves_blocks and routes.takes_blocked(op, key)
    if not (prefers_blocked or trace.listeners):
        return steps
    name = op.kernels.get(backend, op.name).rpartition(".")[2]
    route = traced(op, "blocked", name, _as_route(call, steps))
    return _in_python(call, with_fallback(op, "Blocked", route) if prefers_blocked else route)


def _view(op: Op, view: View) -> Body:
    def complain(*args: Any) -> None:
        assert op.rule
        op.rule(*map_tensors(lambda tensor: tensor._spec, args[:-1]))

    return _native.core.view(view.spec, view.offset, view.keeps_format, view.slide, complain)


def _draft(call: Call) -> Draft:
    return Draft(call.slot_specs, call.proposed, call.placed_requests, call.needs_grad)


def _finished(call: Call, draft: Draft) -> Body:
    results = [0] if call.op.returns_mutated else draft.results
    parts = draft.slots, draft.operand_count, draft.steps, results, draft.is_elementwise
    if not draft.blocks:
        return _native.core.steps(*parts, draft.fits_any_size)
    blocks = [
        (slot, spec, shapes.order_with(spec.shape, spec.strides), signs)
        for slot, (spec, signs) in draft.blocks.items()
    ]
    op = call.op
    once_plain = _in_python(call, lambda args, requests: op.compute(*args, requests))
    return _native.core.steps(*parts, False, blocks, once_plain)


def _steps(call: Call, backend: str) -> Body | None:
    if not (kernel := call.op.drafter(backend)):
        return None
    draft = _draft(call)
    target = draft.requests[0][1] if call.writes else None
    if kernel(draft, *call.places) is NotImplemented:
        return None
    if target and (slot := draft.results[0]) not in (None, target.slot):
        if target.is_blocked or slot in draft.blocks:
            return None
        draft.copy(target, target._replace(slot=slot, spec=draft.slots[slot]))
        draft.results[0] = target.slot
    return _finished(call, draft)


def _without_values(call: Call) -> Body:
    """On the meta device a plan is its rule, with no run."""
    op = call.op
    meta.check_operands(call)
    is_in_place = call.writes or op.returns_mutated
    # An optimizer's step has no results, but it counts on the CPU.
    if not is_in_place and (None in call.proposed or not call.requests):
        if "Composite" in op.kernels:
            return _in_python(call, unrecorded(op))
        if call.requests and call.proposed[0] is None:
            raise meta.needs_values(op.name)
    draft = _draft(call)
    if call.writes:
        draft.results[0] = call.slot_of_target(0)
    for index, spec in enumerate(() if is_in_place else draft.promised):
        if spec and draft.is_wanted(index):
            draft.result(index, meta.moved(spec))
    return _finished(call, draft)


def _as_route(call: Call, body: Body) -> Route:
    if call.writes:
        return lambda args, requests: body(*args, requests[0].target)
    return lambda args, requests: body(*args, requests)


def _in_python(call: Call, route: Route) -> Body:
    name = f"{call.op.name}_"

    def compute(*args: Any) -> Any:
        return route(args[:-1], args[-1])

    def mutate(*args: Any) -> Tensor:
        route(args[:-1], args[-1])
        return args[0]

    def write(*args: Any) -> Tensor:
        target = args[-1]
        result = route(args[:-1], (Request("inplace", target),))
        if result is not target:
            check_target(name, target._spec, result._shape, result.dtype)
            refuse_filling(name, target, result)
            target.data.copy_(result)  # which neither records nor counts as another write
        return target

    kernel = write if call.writes else mutate if call.op.returns_mutated else compute
    promised = [None] * len(call.requests) if call.key & keys.LAYOUTS else call.promised
    return _native.core.kernel(kernel, promised, functools.partial(_mended, call.op.name))


def _mended(op: str, result: Tensor, spec: Spec) -> Tensor:
    """A kernel's new result, with the strides and the dtype that its rule has promised."""
    found = result._spec
    if found.shape != spec.shape or found.device is not spec.device:
        raise RuntimeError(
            f"{op}: the kernel gave shape {found.shape} on {found.device}, where the rule says "
            f"{spec.shape} on {spec.device}"
        )
    if found.dtype is spec.dtype:
        if blocked := result._blocked():
            blocked.order = shapes.order_with(spec.shape, spec.strides)
            return from_blocked(blocked)._window(spec, 0)
        steps = zip(spec.shape, found.strides, spec.strides, strict=True)
        if not spec.numel or all(size == 1 or a == b for size, a, b in steps):
            return result._window(spec, result._first_element)
    fresh = result.new_empty_strided(spec.shape, spec.strides, dtype=spec.dtype)
    return fresh.copy_(result).detach()
