"""Which node a plan records, and what that keeps: only what the wanted gradients read."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.autograd.graph import Node
from minitorch.core import gate
from minitorch.core.modes import mode
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.tensor import Tensor
from minitorch.planning.calls import Call

if TYPE_CHECKING:
    from minitorch.planning.op import Op, Saved

# Where a kept value comes from, as in native/core/node.h.
OPERAND, FIXED_OPERAND, NUMBER, ARGUMENT, RESULT = range(5)

_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "shape": lambda tensor: tensor._shape,
    "ndim": lambda tensor: tensor.ndim,
    "dtype": lambda tensor: tensor.dtype,
    "spec": lambda tensor: tensor._spec,
    "shapes": lambda tensors: tuple([tensor._shape for tensor in tensors]),
}


class Hole(int):
    """Among a derivative's arguments: the value that the node has kept at this position."""


def _wanted(op: Op, args: tuple[Any, ...]) -> set[int]:
    """The positions of the arguments that need a gradient."""
    inputs = op.backward.inputs if op.backward and mode.grad_enabled else ()
    return {i for i in inputs for tensor in tensors_in(args[i]) if tensor.requires_grad}


def is_needed(call: Call) -> bool:
    return bool(_wanted(call.op, call.args))


def before_writing(op: Op, *args: Any) -> Tensor:
    """The first argument of an in-place form, or a copy of it if the derivative will read it."""
    wanted = _wanted(op, args)
    for saved in op.backward.saved if op.backward else ():
        is_first = saved.position == 0 and not (saved.is_result or saved.attribute)
        if is_first and wanted.intersection(saved.needed_by):
            return args[0].clone()
    return args[0]


def derivative(call: Call) -> Any:
    backward, wanted = call.op.backward, _wanted(call.op, call.args)
    if not (wanted and backward and backward.function):
        return None
    inputs: list[int | None] = []
    for position in backward.inputs:
        slots = call.slots_of(position)
        inputs += slots if slots or isinstance(call.args[position], tuple | list) else [None]

    kept: list[tuple[int, int]] = []

    def keep(source: int, index: int) -> Hole:
        kept.append((source, index))
        return Hole(len(kept) - 1)

    def argument(saved: Saved) -> Any:
        if saved.is_result:
            return keep(RESULT, saved.position) if wanted.intersection(saved.needed_by) else None
        value, slots = call.args[saved.position], iter(call.slots_of(saved.position))
        if saved.attribute:
            return _ATTRIBUTES[saved.attribute](value)
        if not call.slots_of(saved.position):
            return keep(NUMBER if saved.position in backward.inputs else ARGUMENT, saved.position)
        if not wanted.intersection(saved.needed_by):
            return None
        source = OPERAND if saved.follows_data else FIXED_OPERAND
        return map_tensors(lambda _: keep(source, next(slots)), value)

    arguments = tuple(map(argument, backward.saved))
    node_class, function = _node_and_function(call.op)
    fused = backward.fused and backward.fused.call
    return _native.core.Derivative(
        node_class,
        inputs,
        backward.outputs,
        kept,
        arguments,
        Hole,
        function,
        fused,
        backward.can_overwrite,
    )


@functools.cache
def _node_and_function(op: Op) -> tuple[type, Callable[..., Any]]:
    assert op.backward and op.backward.function
    members = {"__slots__": (), "__module__": Node.__module__}
    return type(op.backward.node, (Node,), members), gate.replayed(op.backward.function)
