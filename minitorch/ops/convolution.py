"""Convolution in 1, 2 and 3 dimensions: its geometry, and its public spellings."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Window
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = [
    "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
    "int_conv", "int_conv_input", "int_conv_weight",
]  # fmt: skip

Ints = int | Sequence[int]


def _steps(op: str, rank: int, stride: Ints, padding: Ints, dilation: Ints) -> tuple[Shape, ...]:
    values = {"stride": stride, "padding": padding, "dilation": dilation}
    strides, paddings, dilations = (arguments.integers(op, *item, rank) for item in values.items())
    if (
        min(strides + dilations) < 1
        or min(paddings) < 0
        or max(strides + paddings + dilations) >= 2**31
    ):
        raise RuntimeError(
            f"{op}: stride and dilation must be positive and padding not negative: {values}"
        )
    return strides, paddings, dilations


def _check_shapes(
    op: str, rank: int, input: Shape, weight: Shape, groups: int, transposed: bool
) -> None:
    if len(input) != rank + 2 or len(weight) != rank + 2 or not 1 <= rank <= 3:
        raise RuntimeError(
            f"{op}: expected a {rank + 1}D (unbatched) or {rank + 2}D (batched) input and a "
            f"{rank + 2}D weight, but got input {input} and weight {weight}"
        )
    if groups < 1 or weight[0] % groups or 0 in weight:
        raise RuntimeError(
            f"{op}: groups={groups} must divide the first size of a non-empty weight {weight}"
        )
    needed = weight[0] if transposed else weight[1] * groups
    if input[1] != needed:
        hint = " If its channels are last, permute them to dimension 1." * (input[-1] == needed)
        raise RuntimeError(
            f"{op}: weight {weight} with groups={groups} needs {needed} input channels, "
            f"but input {input} has {input[1]}.{hint}"
        )


@functools.lru_cache(maxsize=1024, typed=True)
def _forward_window(
    op: str,
    rank: int,
    input: Shape,
    weight: Shape,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Window:
    _check_shapes(op, rank, input, weight, groups, transposed=False)
    mode = padding if isinstance(padding, str) else None
    stride, padding, dilation = _steps(op, rank, stride, 0 if mode else padding, dilation)
    reach = [d * (k - 1) for d, k in zip(dilation, weight[2:], strict=True)]
    if mode == "same" and max(stride) == 1:
        return Window(
            input[2:], input[2:], weight[2:], stride, tuple(r // 2 for r in reach), dilation
        )
    if mode not in (None, "valid"):
        raise RuntimeError(
            f"{op}: padding must be 'valid', or 'same' with stride 1; got {mode!r}, {stride}"
        )
    room = [size + 2 * p - r for size, p, r in zip(input[2:], padding, reach, strict=True)]
    if min(room) < 1 or (input[0] and 0 in input[2:]):
        raise RuntimeError(
            f"{op}: Kernel size can't be greater than actual input size: weight {weight} with "
            f"dilation {dilation} does not fit input {input} with padding {padding}"
        )
    output = tuple((size - 1) // s + 1 for size, s in zip(room, stride, strict=True))
    return Window(input[2:], output, weight[2:], stride, padding, dilation)


def _window(
    op: str, rank: int, input: Sequence[int], weight: Sequence[int], *options: Any
) -> Window:
    if list in map(type, options):
        options = tuple(tuple(option) if type(option) is list else option for option in options)
    return _forward_window(op, rank, tuple(input), tuple(weight), *options)


def _transposed_window(
    op: str,
    rank: int,
    input: Shape,
    weight: Shape,
    steps: tuple[Ints, ...],
    extra: Ints,
    groups: int,
) -> Window:
    """That of the convolution whose gradient this is, so `input` is the window's output."""
    _check_shapes(op, rank, input, weight, groups, transposed=True)
    stride, padding, dilation = _steps(op, rank, *steps)
    extra = arguments.integers(op, "output_padding", extra, rank)
    if not all(0 <= e < max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise RuntimeError(f"{op}: output padding {extra} must be smaller than stride or dilation")
    axes = zip(input[2:], weight[2:], stride, padding, dilation, extra, strict=True)
    sizes = tuple((n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in axes)
    if min(sizes) < 1:
        raise RuntimeError(
            f"{op}: input {input} and weight {weight} give an output of size {sizes}"
        )
    return Window(sizes, input[2:], weight[2:], stride, padding, dilation)


def _is_unbatched(op: str, rank: int, input: Tensor, weight: Tensor) -> bool:
    if not (isinstance(input, Tensor) and isinstance(weight, Tensor)):
        arguments.tensor(op, "weight", weight)
        arguments.tensor(op, "input", input)
    return len(input._shape) == rank + 1


def _bias(op: str, bias: Tensor | None, channels: int, like: Tensor) -> Tensor | None:
    if bias is None:
        return None
    if arguments.tensor(op, "bias", bias)._shape != (channels,):
        raise RuntimeError(f"{op}: expected a bias of shape ({channels},), but got {bias._shape}")
    return bias.int() if bias.dtype is like.dtype is dtypes.int16 else bias


def _narrowed(result: Tensor, like: Tensor) -> Tensor:
    """The kernels sum int16 into int32, but PyTorch's convolutions keep their dtype."""
    return result.to(like.dtype) if like.dtype is dtypes.int16 else result


def _convolve(
    op: str, rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor:
    if _is_unbatched(op, rank, input, weight):
        return _convolve(op, rank, input.unsqueeze(0), weight, bias, *options).squeeze(0)
    window = _window(op, rank, input._shape, weight._shape, *options)
    offsets = _bias(op, bias, weight._shape[0], input)
    return table._convolution(input, weight, offsets, window, options[-1])


def _convolution(rank: int) -> Callable[..., Tensor]:
    op = f"conv{rank}d"

    @declare("function", name=op)
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """Convolve (N, C, *spatial) with filters (K, C / groups, *kernel)."""
        result = _convolve(op, rank, input, weight, bias, stride, padding, dilation, groups)
        return _narrowed(result, input)

    return conv


def _transposed_convolution(rank: int) -> Callable[..., Tensor]:
    op = f"conv_transpose{rank}d"

    @declare("function", name=op)
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
    ) -> Tensor:
        """Spread (N, C, *spatial) through filters (C, K / groups, *kernel)."""
        unbatched = _is_unbatched(op, rank, input, weight)
        images = input.unsqueeze(0) if unbatched else input
        steps = (stride, padding, dilation)
        window = _transposed_window(
            op, rank, images._shape, weight._shape, steps, output_padding, groups
        )
        offsets = _bias(op, bias, weight._shape[1] * groups, images)
        result = table._convolution_transpose(images, weight, offsets, window, groups)
        return _narrowed(result.squeeze(0) if unbatched else result, input)

    return conv_transpose


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed_convolution, (1, 2, 3))


def _gradient_window(
    op: str, input: Sequence[int], weight: Sequence[int], grad: Tensor, *options: Any
) -> Window:
    window = _window(op, len(weight) - 2, input, weight, *options)
    expected = (input[0], weight[0], *window.output)
    if grad._shape != expected:
        raise RuntimeError(
            f"{op}: input {tuple(input)} and weight {tuple(weight)} give an output of shape "
            f"{expected}, but grad_output has {grad._shape}"
        )
    return window


@declare("function")
def conv_input(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of a convolution with respect to its input."""
    options = (stride, padding, dilation, groups)
    window = _gradient_window("conv_input", input_size, weight._shape, grad_output, *options)
    return table._convolution_transpose(grad_output, weight, None, window, groups)


@declare("function")
def conv_weight(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of a convolution with respect to its weight."""
    options = (stride, padding, dilation, groups)
    window = _gradient_window("conv_weight", input._shape, weight_size, grad_output, *options)
    if input.dtype is not grad_output.dtype:
        raise RuntimeError(
            f"conv_weight: input is {input.dtype}, but grad_output {grad_output.dtype}"
        )
    return table._convolution_weight(grad_output, input, window, groups)


def _require_int16(op: str, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        if arguments.tensor(op, name, tensor).dtype is not dtypes.int16:
            raise RuntimeError(f"{op}: {name} must be int16, but is {tensor.dtype}. Use .short().")


@declare("function")
def int_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve int16 with int16, in 1 to 3 dimensions. The int32 result is exact, and wraps."""
    _require_int16("int_conv", input=input, weight=weight)
    return _convolve(
        "int_conv", weight.ndim - 2, input, weight, bias, stride, padding, dilation, groups
    )


@declare("function")
def int_conv_input(
    input_size: Sequence[int], weight: Tensor, grad_output: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    """`nn.grad.conv2d_input` for int16, in 1 to 3 dimensions, with an exact int32 result."""
    _require_int16("int_conv_input", weight=weight, grad_output=grad_output)
    return conv_input(input_size, weight, grad_output, *args, **kwargs)


@declare("function")
def int_conv_weight(
    input: Tensor, weight_size: Sequence[int], grad_output: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    """`nn.grad.conv2d_weight` for int16, in 1 to 3 dimensions, with an exact int32 result."""
    _require_int16("int_conv_weight", input=input, grad_output=grad_output)
    return conv_weight(input, weight_size, grad_output, *args, **kwargs)
