"""Batch, group and layer norm on plain memory."""

import math
from typing import Any

from minitorch import _native
from minitorch.core import dtypes, specs
from minitorch.core.layouts import BLOCK, BLOCKED_FORMATS
from minitorch.core.shapes import Shape
from minitorch.kernels.drafts import Argument, Draft, Output, Place
from minitorch.kernels.native.lines import along, working_dtype

# Below this many elements, a Blocked kernel's call costs more than any order of memory.
_FEW_ELEMENTS = 1 << 14


def new_statistics(plan: Draft, input: Place, shape: Shape) -> tuple[Place, Place]:
    spec = specs.like(input.spec, shape, working_dtype(input.dtype))
    return plan.result(1, spec), plan.result(2, spec)


def _gradients(plan: Draft, input: Place, weight: Place | None, shape: Shape) -> list[Any]:
    """The outputs for the input, the weight and the bias."""
    spec = specs.like(input.spec, shape, weight.dtype if weight else working_dtype(input.dtype))
    return [plan.output(), plan.output(1, spec), plan.output(2, spec)]


def batch_norm(
    plan: Draft,
    input: Place,
    weight: Place | None,
    bias: Place | None,
    running_mean: Place | None,
    running_var: Place | None,
    training: bool,
    momentum: Argument,
    eps: Argument,
) -> Any:
    if not input.spec.numel:
        return NotImplemented
    kernel, dims = "normalize" if training else "normalize_by_running", (0, *range(2, input.ndim))
    statistics = new_statistics(plan, input, input.shape[1:2])
    operands = input, weight, *statistics, bias, plan.result(), running_mean, running_var
    return along(plan, kernel, dims, *operands, numbers=(eps, momentum))


def batch_norm_backward(
    plan: Draft,
    grad: Place,
    input: Place,
    weight: Place | None,
    mean: Place,
    invstd: Place,
    training: bool,
    eps: Argument,
) -> Any:
    if not input.spec.numel:
        return NotImplemented
    operands = weight, mean, invstd, grad, *_gradients(plan, input, weight, mean.shape)
    dims = (0, *range(2, input.ndim))
    return along(plan, "normalize_backward", dims, input, *operands, numbers=(training,))


class _Groups:
    """Sees operands as (samples, groups, channels of a group, pixels). A layer norm has one group
    and one pixel."""

    def __init__(self, plan: Draft, shape: Shape) -> None:
        self.plan, self.shape = plan, shape

    def _seen(self, operand: Any, shape: Shape) -> Any:
        if isinstance(operand, Output):
            return Output(self._seen(operand.place, shape), operand.adds)
        return operand and self.plan.reshaped(operand, shape)

    def _data(self, *operands: Any) -> list[Any]:
        return [self._seen(operand, self.shape) for operand in operands]

    def _parameters(self, *operands: Any) -> list[Any]:
        return [self._seen(operand, (1, *self.shape[1:3], 1)) for operand in operands]

    def forward(
        self, input: Place, weight: Place | None, bias: Place | None, eps: Argument
    ) -> None:
        plan = self.plan
        statistics = new_statistics(plan, input, self.shape[:2])
        input, output = self._data(input, plan.result())
        weight, bias = self._parameters(weight, bias)
        along(plan, "normalize", (2, 3), input, weight, *statistics, bias, output, numbers=(eps,))

    def backward(
        self,
        grad: Place,
        input: Place,
        weight: Place | None,
        saved: list[Place],
        outputs: list[Any],
    ) -> None:
        grad, input, to_input = self._data(grad, input, outputs[0])
        weight, *to_parameters = self._parameters(weight, *outputs[1:])
        saved = [self._seen(statistic, (*self.shape[:2], 1, 1)) for statistic in saved]
        if any(to_parameters):
            along(self.plan, "affine_backward", (0, 3), input, *saved, grad, *to_parameters)
        if to_input:
            operands = input, weight, *saved, grad, to_input
            along(self.plan, "normalize_backward", (2, 3), *operands, numbers=(True,))


def _groups(plan: Draft, input: Place, groups: int) -> _Groups | None:
    """None if it is empty, or large with its many channels innermost, where blocks are quicker."""
    (samples, channels, *spatial), spec = input.shape, input.spec
    fills_blocks = (
        spec.dtype is dtypes.float32 and channels >= BLOCK and spec.ndim in BLOCKED_FORMATS
    )
    if not spec.numel or (fills_blocks and spec.numel > _FEW_ELEMENTS and spec.strides[-1] != 1):
        return None
    return _Groups(plan, (samples, groups, channels // groups, math.prod(spatial)))


def group_norm(
    plan: Draft, input: Place, weight: Place | None, bias: Place | None, groups: int, eps: Argument
) -> Any:
    grouped = _groups(plan, input, groups)
    return grouped.forward(input, weight, bias, eps) if grouped else NotImplemented


def group_norm_backward(
    plan: Draft,
    grad: Place,
    input: Place,
    weight: Place | None,
    mean: Place,
    invstd: Place,
    groups: int,
    eps: Argument,
) -> Any:
    if not (grouped := _groups(plan, input, groups)):
        return NotImplemented
    outputs = _gradients(plan, input, weight, input.shape[1:2])
    return grouped.backward(grad, input, weight, [mean, invstd], outputs)


def _rows(plan: Draft, input: Place, rank: int) -> _Groups:
    return _Groups(plan, (math.prod(input.shape[:-rank]), 1, math.prod(input.shape[-rank:]), 1))


def layer_norm(
    plan: Draft, input: Place, weight: Place | None, bias: Place | None, rank: int, eps: Argument
) -> Any:
    if not input.spec.numel:
        return NotImplemented
    rows = _rows(plan, input, rank)
    if input.dtype is not dtypes.float32:
        return rows.forward(input, weight, bias, eps)
    plan.fits_any_size = rank == 1
    operands = [x and plan.contiguous(x, dtypes.float32) for x in (input, weight, bias)]
    statistics = new_statistics(plan, input, rows.shape[:2])
    return plan.add(_native.steps.layer_norm(*operands, plan.result(), *statistics, eps))


def layer_norm_backward(
    plan: Draft,
    grad: Place,
    input: Place,
    weight: Place | None,
    mean: Place,
    invstd: Place,
    rank: int,
    eps: Argument,
) -> Any:
    if not input.spec.numel:
        return NotImplemented
    outputs = _gradients(plan, input, weight, input.shape[-rank:])
    if input.dtype is not dtypes.float32:
        return _rows(plan, input, rank).backward(grad, input, weight, [mean, invstd], outputs)
    plan.fits_any_size = rank == 1
    operands = [x and plan.contiguous(x, dtypes.float32) for x in (grad, input, weight)]
    return plan.add(_native.steps.layer_norm_backward(*operands, mean, invstd, outputs))
