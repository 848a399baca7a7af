"""Formulas on blocked float32 operands of one shape, in the fewest passes over memory.

Batch norm leaves its result as a recipe. A sum with that is a recipe too, and the activation that
follows runs them all in its own pass. ReLU also leaves a mask, and its gradient is a recipe that
the norm's backward pass applies.
"""

from typing import Any, TypeGuard

import numpy as np

from minitorch import _native
from minitorch.core import buffers
from minitorch.core.buffers import FLOAT32, Blocked
from minitorch.core.modes import mode
from minitorch.core.recipes import MASK, Applied, Masked, Normalized, Operand, Recipe, frozen
from minitorch.core.requests import SKIP, WRITE, Request, Requests
from minitorch.core.tensor import Tensor, from_blocked
from minitorch.kernels.blocked.operands import NativeRequest, blocked_output

# Only one formula waits on a norm, since a longer recipe would keep many arrays alive.
_OPERANDS_THAT_WAIT = ([Normalized, np.ndarray], [np.ndarray, Normalized], [Normalized, Normalized])


def forward(loop: int, has_mask: bool, args: tuple[Any, ...], requests: Requests) -> Tensor | None:
    """The result, or None unless every tensor lies as the first does."""
    first, request = args[0]._storage.buffer, requests[0]
    if not (recipe := _recipe(loop, args, first)):
        return None
    wants_mask = has_mask and args[0].requires_grad and mode.grad_enabled
    target = _target(request, first)
    if target and (request.adds or target.is_writable):
        _compute(recipe, target, request.adds, wants_mask)
        return request.target

    if len(args) > 1 and _can_wait(recipe):
        result = Blocked(first.shape, FLOAT32, first.order, _with_frozen_operands(recipe))
    else:
        result = Blocked(first.shape, FLOAT32, first.order)
        _compute(recipe, result, False, wants_mask)
    if not target:
        return from_blocked(result)
    target.contents, target.mask = result.contents, result.mask
    return request.target


def backward(loop: int, has_mask: bool, args: tuple[Any, ...], requests: Requests) -> Any:
    """The gradients, or None unless every tensor lies as the incoming gradient does."""
    grad = args[0]._storage.buffer
    recipe: Recipe | None = _recipe(loop, args, grad)
    if not recipe:
        return None
    if has_mask and (mask := args[1]._storage.buffer.mask) is not None:
        if requests[0].target is args[0] and not requests[0].adds:
            grad.contents = Masked(grad.writable(), mask)
            return args[:1]
        recipe = Masked(grad.array, mask)
    results, outputs = zip(*[_output(request, grad) for request in requests], strict=True)
    _native.chain.run(recipe, outputs, grad.shape[1], None)
    return results


def _lies_as(lanes: object, first: Blocked) -> TypeGuard[Blocked]:
    if type(lanes) is not Blocked or lanes.dtype != FLOAT32:
        return False
    return lanes.shape == first.shape and lanes.order == first.order


def _recipe(loop: int, args: tuple[Any, ...], first: Any) -> Applied | None:
    if type(first) is not Blocked or (first.order and 1 in first.shape):
        return None  # a dimension of size 1 leaves the result's order open
    operands: list[Operand] = []
    for arg in args:
        if not isinstance(arg, Tensor):
            operands.append(0.0 if arg is None else float(arg))
        elif _lies_as(lanes := arg._storage.buffer, first):
            operands.append(lanes.contents)
        else:
            return None
    return Applied(loop, tuple(operands))


def _compute(recipe: Applied, result: Blocked, adds: bool, wants_mask: bool) -> None:
    array = result.writable()
    mask = buffers.empty(array.shape[:-1], MASK) if wants_mask else None
    _native.chain.run(recipe, ((array, adds),), result.shape[1], mask)
    if wants_mask:
        result.contents, result.mask = frozen(array), mask


def _can_wait(recipe: Applied) -> bool:
    return [type(v) for v in recipe.operands if type(v) is not float] in _OPERANDS_THAT_WAIT


def _with_frozen_operands(recipe: Applied) -> Applied:
    for operand in recipe.operands:
        if isinstance(operand, np.ndarray):
            frozen(operand)
    return recipe


def _target(request: Request, first: Blocked) -> Blocked | None:
    lanes = None if request.target is None else request.target._storage.buffer
    return lanes if _lies_as(lanes, first) else None


def _output(request: Request, first: Blocked) -> tuple[Tensor | None, NativeRequest]:
    if target := _target(request, first):
        return request.target, (target.writable(), request.adds)
    return blocked_output(WRITE if request.wanted else SKIP, first.shape, first.order)
