"""From a call to its plan: the modes, the op's rule, a body that computes, and a node to record.

A plan serves every call with the same key, so nothing here may keep a tensor or read its values.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.core import dtypes, gate, keys
from minitorch.core.modes import mode
from minitorch.core.requests import WRITE_ONE, Request, Requests
from minitorch.core.tensor import Tensor
from minitorch.planning import autocast, bodies, recording, routing, transforming
from minitorch.planning.calls import Call
from minitorch.rules.pointwise import check_target

if TYPE_CHECKING:
    from minitorch.planning.op import Op

Plan = Any


def plan_call(op: Op, *args: Any) -> Plan:
    call = Call(op, args[:-1], args[-1])
    if mode.autocast and autocast.changes(op, call.args):
        return _redirect(call, _with_autocast(op))
    _apply_rule(call)
    if _has_complex_kernel(call):
        return _redirect(call, lambda *args: routing.composite(op, "Complex")(args[:-1], args[-1]))
    if op.returns_mutated:
        return _plan_in_place(call, op.name)
    if (op.is_composed and recording.wants_gradients(call)) or (
        call.is_transformed and transforming.prefers_composite(op)
    ):
        return _redirect(call, lambda *args: routing.composite(op)(args[:-1], args[-1]))
    written = call.mutated_slots() if op.mutated else []
    for slot in written:
        check_writable(op.name, call.tensors[slot])
    written += range(call.first_slots[-1], len(call.tensors))  # the requests' targets
    return _plan(call, op.name, written, None)


def plan_write(op: Op, *args: Any) -> Plan:
    call = Call(op, args[:-1], (Request("inplace", args[-1]),), writes=True)
    _apply_rule(call)
    if result := call.promised[0]:
        check_target(f"{op.name}_", args[-1]._spec, result.shape, result.dtype)
    if call.is_transformed:
        return _redirect(call, functools.partial(transforming.write, op))
    if _has_complex_kernel(call):
        return _redirect(call, lambda *args: args[-1].copy_(op.call(*args[:-1], WRITE_ONE)))
    return _plan_in_place(call, f"{op.name}_")


def plan_computation(op: Op, *args: Any) -> Plan:
    call = Call(op, args[:-1], args[-1])
    _apply_rule(call)
    return _native.core.Plan(op.name, None, bodies.choose(call), None, [], None, False, True)


def _has_complex_kernel(call: Call) -> bool:
    return bool(call.key & keys.COMPLEX) and "Complex" in call.op.kernels


def _plan_in_place(call: Call, name: str) -> Plan:
    slot = call.slot_of_target(0) if call.writes else 0
    target, backward = call.tensors[slot], call.op.backward
    check_writable(name, target)
    if mode.grad_enabled and target.requires_grad and not (backward and backward.function):
        raise RuntimeError(
            f"{name} has no derivative, but its target requires grad. Use no_grad()."
        )
    return _plan(call, name, list({slot, *call.mutated_slots()}), slot)


def _plan(call: Call, name: str, written: list[int], target: int | None) -> Plan:
    if call.is_transformed:  # the ops that a level calls check values, and count writes
        check, body, written = None, transforming.body(call), []
    else:
        check, body = call.check(), bodies.choose(call)
    op, node = call.op, recording.derivative(call) if call.needs_grad else None
    varies = target is None and op.depends_on_values
    return _native.core.Plan(name, check, body, node, written, target, op.returns_view, varies)


def _apply_rule(call: Call) -> None:
    op = call.op
    if call.key & keys.COMPLEX:
        if not op.complex and "Complex" not in op.kernels:
            raise NotImplementedError(
                f"{op.name} is not implemented for complex numbers. Apply it to .real and .imag, "
                "or to abs()."
            )
    elif op.dtypes != "all":
        dtypes.require(op.name, call.tensors[0].dtype, op.dtypes)
    results = op.rule(*call.specs) if op.rule else None
    if op.formula:
        results = op.formula.typing.rule(*call.specs)
    call.results = results if type(results) is tuple else (results,) * len(call.requests)


def check_writable(op: str, target: Tensor) -> None:
    if not target._is_writable:
        raise RuntimeError(f"{op}: the tensor shares a read-only array. clone() it first.")
    spec = target._spec
    if not spec.may_overlap or op in ("fill_", "zero_"):
        return
    if any(size > 1 and not step for size, step in zip(spec.shape, spec.strides, strict=True)):
        raise RuntimeError(
            f"{op}: more than one element of the written-to tensor refers to a single memory "
            "location, as after expand(). clone() it first."
        )


def _redirect(call: Call, function: Callable[..., Any]) -> Plan:
    """A plan that leaves all to other ops."""
    body = _native.core.kernel(function, [None] * len(call.requests), None)
    op = call.op
    return _native.core.Plan(op.name, None, body, None, [], None, False, op.depends_on_values)


@functools.cache
def _with_autocast(op: Op) -> Callable[..., Any]:
    def cast_and_call(*args: Any) -> Any:
        requests: Requests = args[-1]
        return op.call(*autocast.cast_arguments(op, args[:-1]), requests)

    return gate.replayed(cast_and_call)
