"""Padding and interpolation on blocked data."""

from collections.abc import Sequence
from typing import Any

from minitorch import _native
from minitorch.core.layouts import wastes_blocks
from minitorch.core.windows import AxisTable
from minitorch.kernels.blocked.places import are_floats, blocked_output, lanes, new_lanes
from minitorch.kernels.drafts import Argument, Draft, Output, Place


def _resample(
    plan: Draft, source: Place, output: Output, tables: Sequence[AxisTable], fill: Argument | None
) -> None:
    """Backward, there is no `fill`."""
    arrays = [(table.indices, table.weights) for table in tables]
    operands = lanes(plan, source), output, fill is None
    plan.add(_native.steps.resample_blocks(*operands, arrays, source.shape[1], fill or 0))


def resample(plan: Draft, input: Place, tables: Sequence[AxisTable], fill: Argument) -> Any:
    shape = (*input.shape[:2], *(len(table.indices) for table in tables))
    suits = len(tables) == input.ndim - 2 and input.is_blocked and are_floats(input)
    if not suits or (wastes_blocks(shape) and not fill.example):
        return NotImplemented
    return _resample(plan, input, Output(new_lanes(plan)), tables, fill)


def resample_backward(plan: Draft, grad: Place, tables: Sequence[AxisTable]) -> Any:
    shape = (*grad.shape[:2], *(table.input for table in tables))
    if len(tables) != grad.ndim - 2 or wastes_blocks(shape) or not are_floats(grad):
        return NotImplemented
    if output := blocked_output(plan):
        _resample(plan, grad, output, tables, None)
    return None
