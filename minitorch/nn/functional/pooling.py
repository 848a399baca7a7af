"""Max and average pooling in 1, 2 and 3 dimensions, over sliding or adaptive windows."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.core.windows import Averaging, AxisTable, Window, cached
from minitorch.nn.functional.common import Ints, as_batch, batched_like, rounds_once, with_indices
from minitorch.nn.functional.tables import require_room
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]  # fmt: skip

OutputSize = int | Sequence[int | None] | None


def _images(op: str, input: Tensor, rank: int, family: str) -> Tensor:
    images = as_batch(op, input, rank)
    dtypes.require(op, images.dtype, family)
    return autocast.float32(images)[0] if rank == 3 else images  # as PyTorch's autocast does


def _steps(op: str, rank: int, kernel: Ints, stride: Any, padding: Ints) -> tuple[Shape, ...]:
    if stride is None or stride in ((), []):
        stride = kernel
    return (
        arguments.integers(op, "kernel_size", kernel, rank),
        arguments.integers(op, "stride", stride, rank),
        arguments.integers(op, "padding", padding, rank),
    )


@functools.lru_cache(maxsize=1024)
def _window(
    op: str,
    sizes: Shape,
    kernel: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool,
) -> Window:
    described = f"kernel {kernel}, stride {stride}, padding {padding} and dilation {dilation}"
    output = []
    for size, k, s, p, d in zip(sizes, kernel, stride, padding, dilation, strict=True):
        if min(k, s, d) < 1 or max(k, s, d) >= 2**31 or not 0 <= p <= k // 2:
            raise RuntimeError(
                f"{op}: kernel, stride and dilation must be positive, and padding from 0 to half "
                f"of the kernel, but got {described}"
            )
        room = size + 2 * p - d * (k - 1) - 1
        # A last, partial window counts only if it starts before the far padding.
        last = min(-(-room // s), (size + p - 1) // s) if ceil_mode else room // s
        output.append(last + 1)
    if min(output) < 1:
        raise RuntimeError(f"{op}: Output size is too small: {described} do not fit input {sizes}")
    return Window(sizes, tuple(output), kernel, stride, padding, dilation)


def _max_pool(rank: int) -> Callable[..., Any]:
    op = f"max_pool{rank}d"

    @declare("function", name=op)
    def max_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The largest value of each window; with `return_indices`, also its pixel's number.

        Input (N, C, *spatial) may lack N. Each spatial size becomes
            (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
        `ceil_mode` rounds that up. The stride is by default the kernel's size.
        """
        images = _images(op, input, rank, "numeric")
        steps = _steps(op, rank, kernel_size, stride, padding)
        dilation = arguments.integers(op, "dilation", dilation, rank)
        window = _window(op, images._shape[2:], *steps, dilation, ceil_mode)
        output, taps = table._max_pool(images, window)
        output = batched_like(output, input)
        if return_indices:
            return output, batched_like(table._pooled_pixels(taps, window), input)
        return output

    return max_pool


def _avg_pool(rank: int) -> Callable[..., Tensor]:
    op = f"avg_pool{rank}d"

    @declare("function", name=op)
    def avg_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The mean of each window, or its sum over `divisor_override`.

        Input (N, C, *spatial) may lack N. Each spatial size becomes
            (size + 2 * padding - kernel_size) // stride + 1
        `ceil_mode` rounds that up. The stride is by default the kernel's size.
        """
        if divisor_override == 0:
            raise RuntimeError(f"{op}: divisor_override must not be zero")
        images = _images(op, input, rank, "numeric")
        steps = _steps(op, rank, kernel_size, stride, padding)
        window = _window(op, images._shape[2:], *steps, (1,) * rank, ceil_mode)
        averaging = Averaging(*window[:2], window, bool(count_include_pad), divisor_override)
        return batched_like(table._avg_pool(images, averaging), input)

    return avg_pool


def _lp_pool(rank: int) -> Callable[..., Tensor]:
    op, avg_pool, max_pool = f"lp_pool{rank}d", _avg_pool(rank), _max_pool(rank)

    @declare("function", name=op)
    @rounds_once
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """The root of the sum of powers in each window.

        Input (N, C, *spatial) may lack N. Each spatial size becomes
            (size - kernel_size) // stride + 1
        `ceil_mode` rounds that up. The stride is by default the kernel's size.
        """
        if norm_type == math.inf:
            return max_pool(input.abs(), kernel_size, stride, ceil_mode=ceil_mode)
        means = avg_pool(input**norm_type, kernel_size, stride, ceil_mode=ceil_mode)
        sums = means * math.prod(arguments.integers(op, "kernel_size", kernel_size, rank))
        return sums.masked_fill(sums == 0, 0) ** (1 / norm_type)  # no gradient at the root of 0

    return lp_pool


def _adaptive_sizes(op: str, sizes: Shape, output_size: OutputSize) -> Shape:
    wanted = arguments.sequence(op, "output_size", output_size, arguments.integer, len(sizes), True)
    output = tuple([old if new is None else new for old, new in zip(sizes, wanted, strict=True)])
    if min(output) < 0:
        raise RuntimeError(f"{op}: output_size must not be negative, but is {output}")
    return output


def _adaptive_avg_pool(rank: int) -> Callable[..., Tensor]:
    op = f"adaptive_avg_pool{rank}d"

    @declare("function", name=op)
    def adaptive_avg_pool(input: Tensor, output_size: OutputSize) -> Tensor:
        """The means of `output_size` even shares of the input. None keeps a size.

        Input (N, C, *spatial), which may lack N, gives (N, C, *output_size).
        """
        images = _images(op, input, rank, "float")
        sizes = images._shape[2:]
        averaging = Averaging(sizes, _adaptive_sizes(op, sizes, output_size))
        require_room(images, averaging.output)
        return batched_like(table._avg_pool(images, averaging), input)

    return adaptive_avg_pool


@cached
def _shares(size: int, outputs: int) -> AxisTable:
    """Lays the shares of an axis end to end. Short ones repeat their last position."""
    starts = np.arange(outputs)[:, None] * size // outputs
    ends = -(-np.arange(1, outputs + 1)[:, None] * size // outputs)
    positions = np.minimum(starts + np.arange((ends - starts).max()), ends - 1)
    return AxisTable(size, positions.reshape(-1, 1))


def _adaptive_max_pool(rank: int) -> Callable[..., Any]:
    op, max_pool = f"adaptive_max_pool{rank}d", _max_pool(rank)

    @declare("function", name=op)
    def adaptive_max_pool(
        input: Tensor, output_size: OutputSize, return_indices: bool = False
    ) -> Any:
        """The largest values of `output_size` even shares of the input. None keeps a size.

        Input (N, C, *spatial), which may lack N, gives (N, C, *output_size).
        """
        images = _images(op, input, rank, "float")
        sizes = images._shape[2:]
        output = _adaptive_sizes(op, sizes, output_size)
        if 0 in output:
            empty = input.flatten()[:0].reshape(input._shape[:-rank] + output)
            return (empty, empty.long()) if return_indices else empty
        require_room(images, output)
        tables = tuple(map(_shares, sizes, output))
        kernel = [len(axis.indices) // count for axis, count in zip(tables, output, strict=True)]
        if all(size % count == 0 for size, count in zip(sizes, output, strict=True)):
            return max_pool(input, kernel, return_indices=return_indices)
        spread = batched_like(table._resample(images, tables, 0), input)
        if not return_indices:
            return max_pool(spread, kernel)
        values, winners = max_pool(spread, kernel, return_indices=True)
        origins = np.ravel_multi_index(np.ix_(*(axis.indices[:, 0] for axis in tables)), sizes)
        return values, from_array(origins.ravel()).to(winners.device)[winners]

    return adaptive_max_pool


def _max_unpool(rank: int) -> Callable[..., Tensor]:
    op = f"max_unpool{rank}d"

    @declare("function", name=op)
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Put each value back at the pixel that max pooling took it from, among zeros.

        Values and indices are (N, C, *spatial). Unless `output_size` is given, each spatial size
        becomes (size - 1) * stride - 2 * padding + kernel_size.
        """
        if indices._shape != input._shape:
            raise RuntimeError(f"{op}: indices {indices._shape} must match input {input._shape}")
        images = as_batch(op, input, rank)
        kernel, strides, paddings = _steps(op, rank, kernel_size, stride, padding)
        axes = zip(images._shape[2:], kernel, strides, paddings, strict=True)
        usual = tuple((size - 1) * s + k - 2 * p for size, k, s, p in axes)
        sizes = usual if output_size is None else tuple(output_size[-rank:])
        if len(sizes) != rank or any(
            abs(size - near) >= s for size, near, s in zip(sizes, usual, strides, strict=True)
        ):
            raise ValueError(f"{op}: output_size {sizes} must be within a stride of {usual}")
        leading = input._shape[:-rank]
        canvas = input.new_zeros((*leading, math.prod(sizes)))
        placed = canvas.scatter(-1, indices.flatten(-rank), input.flatten(-rank))
        return placed.reshape(leading + sizes)

    return max_unpool


_RANKS = (1, 2, 3)
max_pool1d, max_pool2d, max_pool3d = map(_max_pool, _RANKS)
avg_pool1d, avg_pool2d, avg_pool3d = map(_avg_pool, _RANKS)
lp_pool1d, lp_pool2d, lp_pool3d = map(_lp_pool, _RANKS)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_avg_pool, _RANKS)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_adaptive_max_pool, _RANKS)
max_unpool1d, max_unpool2d, max_unpool3d = map(_max_unpool, _RANKS)
max_pool1d_with_indices = with_indices(max_pool1d)
max_pool2d_with_indices = with_indices(max_pool2d)
max_pool3d_with_indices = with_indices(max_pool3d)
adaptive_max_pool1d_with_indices = with_indices(adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = with_indices(adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = with_indices(adaptive_max_pool3d)
