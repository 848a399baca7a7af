"""Which node a plan records, and what that keeps: only what the wanted gradients read."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.autograd.graph import Node
from minitorch.core import gate, keys
from minitorch.core.modes import mode
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.tensor import Tensor
from minitorch.planning.calls import Call

if TYPE_CHECKING:
    from minitorch.planning.op import Op, Saved

# Where a kept value comes from, as in native/core/node.h.
OPERAND, FIXED_OPERAND, NUMBER, RESULT, ARGUMENT, SHAPE, SPEC = range(7)


class Hole(int):
    """Among a derivative's arguments: the value that the node has kept at this position."""


def wants_gradients(call: Call) -> bool:
    return bool(_wanted(call.op, call.args))


def _wanted(op: Op, args: tuple[Any, ...]) -> set[int]:
    """The positions of the arguments that need a gradient."""
    inputs = op.backward.inputs if op.backward and mode.grad_enabled else ()
    return {i for i in inputs for tensor in tensors_in(args[i]) if tensor.requires_grad}


def before_writing(op: Op, *args: Any) -> Tensor:
    """The first argument of an in-place form, or a copy of it if the derivative will read it."""
    wanted = _wanted(op, args)
    for saved in op.backward.saved if op.backward else ():
        is_first = saved.position == 0 and not (saved.is_result or saved.attribute)
        if is_first and wanted.intersection(saved.needed_by):
            return args[0].clone()
    return args[0]


def derivative(call: Call) -> Any:
    backward = call.op.backward
    if not (backward and backward.function):
        return None
    if not (wanted := _wanted(call.op, call.args)):
        return None
    firsts = tuple(call.first_slots)
    empty = [i for i in backward.inputs if not call.slots_of(i) and call.specs[i] in ((), [])]
    outline = tuple([_outline(call, saved) for saved in backward.saved])
    is_complex = bool(call.key & keys.COMPLEX)
    return _derivative(call.op, frozenset(wanted), firsts, tuple(empty), outline, is_complex)


def _outline(call: Call, saved: Saved) -> Any:
    """An attribute that does not change with the sizes, or which of a list's items are tensors."""
    value = None if saved.is_result else call.specs[saved.position]
    if saved.attribute in ("ndim", "dtype"):
        return getattr(value, saved.attribute)
    if type(value) is tuple and call.slots_of(saved.position):
        return tuple([item is not None for item in value])
    return None


@functools.lru_cache(maxsize=1024)
def _derivative(
    op: Op,
    wanted: frozenset[int],
    first_slots: tuple[int, ...],
    empty_lists: tuple[int, ...],
    outlines: tuple[Any, ...],
    is_complex: bool,
) -> Any:
    backward = op.backward
    assert backward
    slots_of = [range(*ends) for ends in itertools.pairwise(first_slots)]
    inputs = [s for i in backward.inputs if i not in empty_lists for s in slots_of[i] or [None]]
    kept: list[tuple[int, int]] = []

    def keep(source: int, index: int) -> Hole:
        kept.append((source, index))
        return Hole(len(kept) - 1)

    def argument(saved: Saved, outline: Any) -> Any:
        position = saved.position
        if saved.attribute in ("ndim", "dtype"):
            return outline
        if saved.attribute:
            holes = (
                keep(SPEC if saved.attribute == "spec" else SHAPE, s) for s in slots_of[position]
            )
            return tuple(holes) if saved.attribute == "shapes" else next(holes)
        if not (saved.is_result or slots_of[position]):
            return keep(NUMBER if position in backward.inputs else ARGUMENT, position)
        if not wanted.intersection(saved.needed_by):
            return None
        if saved.is_result:
            return keep(RESULT, position)
        source = OPERAND if saved.follows_data else FIXED_OPERAND
        holes = (keep(source, slot) for slot in slots_of[position])
        return tuple([next(holes) if x else None for x in outline]) if outline else next(holes)

    arguments = tuple(map(argument, backward.saved, outlines))
    node_class, function = _node_and_function(op)
    fused = None if is_complex else backward.fused and backward.fused.call
    if is_complex and op.complex == "holomorphic":
        function = _at_conjugates(op)
    edges = node_class, inputs, backward.outputs
    return _native.core.Derivative(
        *edges, kept, arguments, Hole, function, fused, backward.can_overwrite
    )


@functools.cache
def _node_and_function(op: Op) -> tuple[type, Callable[..., Any]]:
    assert op.backward and op.backward.function
    members = {"__slots__": (), "__module__": Node.__module__}
    return type(op.backward.node, (Node,), members), gate.replayed(op.backward.function)


@functools.cache
def _at_conjugates(op: Op) -> Callable[..., Any]:
    """A complex gradient is grad * conj(f'(z)): the real derivative, read at conj(z)."""
    assert op.backward and op.backward.function
    function, count = op.backward.function, len(op.backward.outputs)

    def conjugate(value: Any) -> Any:
        return value.conjugate() if type(value) is complex else map_tensors(Tensor.conj, value)

    return gate.replayed(
        lambda *args: function(*args[:count], *map(conjugate, args[count:-1]), args[-1])
    )
