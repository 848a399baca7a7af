"""Convolutions, pooling and norms.

Samples that share their parameters become more images. With their own, they become more channels.
"""

import math
from typing import Any

from minitorch.core.requests import SKIP, WRITE
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Window
from minitorch.func.batch_rules.call import BatchedCall, rule
from minitorch.ops.generated import functions as table


@rule("avg_pool avg_pool_backward max_pool max_pool_backward pooled_pixels")
@rule("resample resample_backward")
def _each_image(call: BatchedCall, *args: Any) -> Any:
    return call(*[call.folded(x) if isinstance(x, Tensor) else x for x in args])


def _end_to_end(call: BatchedCall, parameter: Tensor | None) -> Tensor | None:
    return parameter if parameter is None else call.folded(parameter)


@rule("convolution convolution_transpose")
def _convolution(
    call: BatchedCall,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
) -> Tensor:
    if not call.varies(weight, bias):
        return call(call.folded(input), weight, bias, window, groups)
    parameters = call.folded(weight), _end_to_end(call, bias)
    if call.op.name == "convolution" and groups == 1 and not call.varies(input):
        output = call(input, *parameters, window, 1)
    else:
        output = call(call.side_by_side(input), *parameters, window, groups * call.size)
    return call.taken_apart(output)


@rule("convolution_weight")
def _convolution_weight(
    call: BatchedCall, grad: Tensor, input: Tensor, window: Window, groups: int
) -> Tensor:
    return call(call.side_by_side(grad), call.side_by_side(input), window, groups * call.size)


@rule("batch_norm")
def _batch_norm(call: BatchedCall, input: Tensor, *others: Any) -> tuple[Tensor, ...]:
    weight, bias, *running, training, momentum, eps = others
    joined = [_end_to_end(call, x) for x in (weight, bias, *running)]
    output, *statistics = call(call.side_by_side(input), *joined, training, momentum, eps)
    for given, updated in zip(running, joined[2:], strict=True):
        if training and updated is not None and updated._storage is not given._storage:
            call.full(given).copy_(updated.view(call.size, -1))
    return call.taken_apart(output), *[call.unfolded(x) for x in statistics]


@rule("batch_norm_backward")
def _batch_norm_backward(
    call: BatchedCall, grad: Tensor, input: Tensor, *others: Any
) -> tuple[Tensor | None, ...]:
    *by_channel, training, eps = others
    joined = [_end_to_end(call, x) for x in by_channel]
    images = call.side_by_side(grad), call.side_by_side(input)
    return _channel_gradients(call, *call(*images, *joined, training, eps))


@rule("group_norm")
def _group_norm(
    call: BatchedCall,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    parameters = _end_to_end(call, weight), _end_to_end(call, bias)
    results = call(call.side_by_side(input), *parameters, groups * call.size, eps)
    return tuple(map(call.taken_apart, results))


@rule("group_norm_backward")
def _group_norm_backward(
    call: BatchedCall, grad: Tensor, input: Tensor, weight: Tensor | None, *others: Any
) -> tuple[Tensor | None, ...]:
    mean, invstd, groups, eps = others
    images = call.side_by_side(grad), call.side_by_side(input)
    statistics = [call.side_by_side(x).contiguous() for x in (mean, invstd)]
    found = call(*images, _end_to_end(call, weight), *statistics, groups * call.size, eps)
    return _channel_gradients(call, *found)


def _channel_gradients(
    call: BatchedCall, of_input: Tensor | None, *of_parameters: Tensor | None
) -> tuple[Tensor | None, ...]:
    first = of_input if of_input is None else call.taken_apart(of_input)
    return first, *[x if x is None else call.unfolded(x) for x in of_parameters]


@rule("layer_norm")
def _layer_norm(
    call: BatchedCall, input: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any
) -> tuple[Tensor, ...]:
    if not call.varies(weight, bias):
        output, *statistics = call(call.full(input), weight, bias, *options)
    else:
        output, *statistics = call(call.full(input), None, None, *options)
        if weight is not None:
            output = output * call.aligned(weight, input.ndim)
        if bias is not None:
            output = output + call.aligned(bias, input.ndim)
    return output.to(input.dtype), *[call.unfolded(x.reshape(x.numel(), 1)) for x in statistics]


@rule("layer_norm_backward")
def _layer_norm_backward(
    call: BatchedCall, grad: Tensor, input: Tensor, weight: Tensor | None, *others: Any
) -> tuple[Tensor | None, ...]:
    mean, invstd, rank, eps = others
    grads, inputs = call.full(grad), call.full(input)
    rows = (call.size, math.prod(input._shape[:-rank]), *input._shape[-rank:])
    of_input = of_weight = of_bias = None
    if call.requests[0].wanted:
        scaled = grads if weight is None else grads * call.aligned(weight, input.ndim)
        saved = [call.full(x).reshape(math.prod(rows[:2]), 1).contiguous() for x in (mean, invstd)]
        operands = scaled.to(input.dtype), inputs, None, *saved, rank, eps
        of_input = call.op.call(*operands, (WRITE, SKIP, SKIP))[0]
    if call.requests[1].wanted:
        normalized = table._layer_norm(inputs, None, None, rank, eps)[0]
        of_weight = (grads * normalized).reshape(rows).sum(1)
    if call.requests[2].wanted:
        of_bias = grads.reshape(rows).sum(1)
    return of_input, of_weight, of_bias
