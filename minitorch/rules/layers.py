"""Convolution, pooling, resampling and the fused layers."""

from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, channels_last, like
from minitorch.core.windows import Averaging, AxisTable, Window
from minitorch.rules import Loose
from minitorch.rules.matrices import require_one_dtype


def _sums(input: Spec) -> dtypes.dtype:
    return dtypes.int32 if input.dtype is dtypes.int16 else input.dtype


def _convolved(input: Spec, weight: Spec, bias: Spec | None, rest: Shape) -> Spec:
    has_wide_bias = bias is not None and bias.dtype is _sums(input)
    require_one_dtype("convolution", input, weight=weight, bias=None if has_wide_bias else bias)
    order = channels_last(input) or channels_last(weight)
    return like(input, (input.shape[0], *rest), _sums(input), order)


def convolution(input: Spec, weight: Spec, bias: Spec | None, window: Window, groups: int) -> Spec:
    return _convolved(input, weight, bias, (weight.shape[0], *window.output))


def convolution_transpose(
    input: Spec, weight: Spec, bias: Spec | None, window: Window, groups: int
) -> Spec:
    return _convolved(input, weight, bias, (weight.shape[1] * groups, *window.input))


def convolution_weight(grad: Spec, input: Spec, window: Window, groups: int) -> Spec:
    return like(grad, (grad.shape[1], input.shape[1] // groups, *window.kernel), _sums(grad))


def _with_pixels(images: Spec, spatial: Shape) -> Spec:
    shape = (*images.shape[: images.ndim - len(spatial)], *spatial)
    return like(images, shape, None, channels_last(images))


def max_pool(input: Spec, window: Window) -> tuple[Spec, Loose]:
    output = _with_pixels(input, window.output)
    return output, Loose(like(output, None, dtypes.int64))


def max_pool_backward(grad: Spec, taps: Spec, window: Window) -> Loose:
    return Loose(_with_pixels(grad, window.input))


def pooled_pixels(taps: Spec, window: Window) -> Spec:
    return like(taps, None, dtypes.int64)


def avg_pool(input: Spec, averaging: Averaging) -> Spec:
    return _with_pixels(input, averaging.output)


def avg_pool_backward(grad: Spec, averaging: Averaging) -> Loose:
    return Loose(_with_pixels(grad, averaging.input))


def resample(input: Spec, tables: Sequence[AxisTable], fill: Number) -> Spec:
    return _with_pixels(input, tuple([len(table.indices) for table in tables]))


def resample_backward(grad: Spec, tables: Sequence[AxisTable]) -> Loose:
    return Loose(_with_pixels(grad, tuple([table.input for table in tables])))


# What follows the first result of these is for their backward kernels alone.


def channel_norm(input: Spec, *options: object) -> tuple[Spec, None, None]:
    return like(input, order=channels_last(input)), None, None


def channel_norm_backward(grad: Spec, input: Spec, *options: object) -> tuple[Loose, None, None]:
    return Loose(channel_norm(input)[0]), None, None


def layer_norm_backward(grad: Spec, input: Spec, *options: object) -> tuple[Loose, None, None]:
    return Loose(like(input)), None, None


def layer_norm(input: Spec, *options: object) -> tuple[Spec, None, None]:
    return like(input), None, None


def cross_entropy(
    scores: Spec,
    target: Spec,
    weight: Spec | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    are_logits: bool,
) -> tuple[Spec, None, None]:
    if target.dtype is not dtypes.int64:
        raise RuntimeError(f"cross_entropy: expected int64 class numbers, but got {target.dtype}")
    if weight is not None and weight.shape != scores.shape[1:2]:
        raise RuntimeError(
            f"cross_entropy: weight {weight.shape} must cover {scores.shape[1]} classes"
        )
    require_one_dtype("cross_entropy", scores, weight=weight)
    return like(scores, target.shape if reduction == "none" else ()), None, None


def attention(query: Spec, key: Spec, value: Spec, *options: object) -> tuple[Loose, None]:
    return Loose(like(query, (*query.shape[:3], value.shape[3]))), None


def recurrent(
    input: Spec, h_0: Spec, c_0: Spec | None, *options: object
) -> tuple[Spec, Loose, Loose | None, None]:
    last = Loose(like(h_0))
    return like(input, (input.shape[0], h_0.shape[1])), last, c_0 and last, None
