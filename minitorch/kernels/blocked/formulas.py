"""Formulas on blocked operands that all lie alike, which is the usual case.

Where a derivative needs only the sign of each result, the formula leaves a bit for that.
"""

import functools
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import dtypes, steps
from minitorch.core.buffers import FLOAT32, Blocked, new_tensor
from minitorch.core.layouts import BLOCK
from minitorch.core.modes import mode
from minitorch.core.requests import Request, Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked


def real_lanes(shape: Shape) -> Tensor | None:
    """1 for a channel and 0 for padding, shaped to broadcast. None if there is no padding."""
    return _lane_mask(shape[1], len(shape)) if shape[1] % BLOCK else None


@functools.lru_cache(maxsize=256)
def _lane_mask(channels: int, rank: int) -> Tensor:
    lanes = np.arange(-(-channels // BLOCK) * BLOCK) < channels
    return from_array(lanes.reshape(-1, *[1] * (rank - 2), BLOCK).astype(FLOAT32))


def apply(
    loop: int, has_mask: bool, is_backward: bool, args: tuple[Any, ...], requests: Requests
) -> tuple[Tensor | None, ...] | None:
    """The results, or None unless every tensor is blocked and has the spec of the first."""
    spec, first = args[0]._spec, args[0]._storage.buffer
    # A dimension of size 1 leaves the result's order open.
    if type(first) is not Blocked or (first.order and 1 in first.shape):
        return None
    inputs: list[Any] = []
    for arg in args:
        if not isinstance(arg, Tensor):
            inputs.append(0.0 if arg is None else float(arg))
        elif arg._spec is spec and type(lanes := arg._storage.buffer) is Blocked:
            inputs.append(lanes.values)
        else:
            return None
    signs = args[1]._storage.buffer.signs if has_mask and is_backward else None
    results, targets, adds = zip(*[_output(r, spec, first) for r in requests], strict=True)
    outputs = [lanes and lanes.written() for lanes in targets]
    if signs is not None:
        steps.run(_native.steps.where_positive, adds, outputs[0], signs, inputs[0])
    elif any(targets):
        steps.apply(loop, spec.dtype.name, adds, *outputs, *inputs, real_lanes(spec.shape))
    will_need_signs = has_mask and not is_backward and args[0].requires_grad and mode.grad_enabled
    if will_need_signs and spec.dtype is dtypes.float32:
        signs = new_tensor(outputs[0]._shape[:-1], dtypes.int16)
        steps.run(_native.steps.find_positive, (), signs, outputs[0])
        targets[0].signs = signs
    return results


def _output(
    request: Request, spec: Any, first: Blocked
) -> tuple[Tensor | None, Blocked | None, bool]:
    if not request.wanted:
        return None, None, False
    target = request.target
    if target is not None and target._spec is spec and (lanes := target._blocked()):
        return target, lanes, request.adds
    lanes = Blocked(first.shape, first.dtype, first.order)
    return from_blocked(lanes), lanes, False
