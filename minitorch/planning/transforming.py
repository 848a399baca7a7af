"""The body of a call under a transform: the highest level runs it (see core/wrappers.py)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minitorch import _native
from minitorch.autograd.grad_mode import ModeChange
from minitorch.core.modes import mode
from minitorch.core.nested import tensors_in
from minitorch.core.requests import WRITE_ONE, without_targets
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import highest, level_of
from minitorch.planning.calls import Call

if TYPE_CHECKING:
    from minitorch.planning.op import Op

# Their equations serve a transform better than their kernels, whose backward would recompute them.
_UNFUSED = ("attention", "cross_entropy", "recurrent")


def prefers_composite(op: Op) -> bool:
    return op.is_built_in and op.name in _UNFUSED


def write(op: Op, first: Any, *others: Any) -> Tensor:
    """An in-place form. Any level's history may keep the old value, so that is a copy."""
    target = others[-1]
    source = first.clone() if first is target and mode.grad_enabled else first
    return target.copy_(op.call(source, *others[:-1], WRITE_ONE))


def body(call: Call) -> Any:
    """The key says only which operands are wrapped, so the level is found at each call."""
    op, requests, results = call.op, without_targets(call.requests), call.results

    def run(*given: Any) -> Any:
        args = given[:-1]
        levels = list(map(level_of, tensors_in(args)))
        if op.is_random:
            levels += [level for level in mode.transforms or () if level.is_batch]
        if level := highest(levels):
            return level.run(op, args, requests, results)
        with ModeChange(transforms=None):
            return op.call(*args, requests)

    kernel = ModeChange(autocast=None)(run) if mode.autocast else run
    return _native.core.kernel(kernel, [None] * len(requests), None)
