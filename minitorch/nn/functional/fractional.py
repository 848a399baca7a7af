"""Fractional max pooling (Graham, 2014): the windows start at uneven, random steps."""

from collections.abc import Callable, Sequence
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import Ints, as_batch, batched_like, widened, with_indices
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.planning import autocast

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool2d_with_indices", "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
]  # fmt: skip

Ratios = float | Sequence[float]


def _output_sizes(op: str, sizes: Shape, size: Ints | None, ratio: Ratios | None) -> Shape:
    if size is not None:
        return arguments.integers(op, "output_size", size, len(sizes))
    if ratio is None:
        raise ValueError(f"{op}: give output_size or output_ratio")
    ratios = arguments.sequence(op, "output_ratio", ratio, arguments.real, len(sizes))
    return tuple([int(old * share) for old, share in zip(sizes, ratios, strict=True)])


def _windows(draws: Tensor, size: int, kernel: int, outputs: int) -> Tensor:
    """The positions along one axis, (N, C, outputs, kernel), for draws (N, C) from [0, 1)."""
    draws, last = widened(draws).unsqueeze(-1), size - kernel
    step = draws.new_full((), last) / max(outputs - 1, 1)
    numbers = ops.arange(outputs, device=draws.device)
    starts = ((numbers + draws) * step).long() - (draws * step).long()
    starts = starts.masked_fill(numbers == outputs - 1, last).clamp(0, last)
    return starts.unsqueeze(-1) + ops.arange(kernel, device=draws.device)


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    op = f"fractional_max_pool{rank}d"

    @declare("function", name=op)
    def fractional_max_pool(
        input: Tensor,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: Ratios | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """Max pooling to `output_size`, or by `output_ratio`, with windows at random steps.

        (N, C, *spatial) becomes (N, C, *output). Each channel of each sample has its own windows.
        """
        (images,) = autocast.float32(as_batch(op, input, rank))
        dtypes.require(op, images.dtype, "float")
        planes, sizes = images._shape[:2], images._shape[2:]
        kernel = arguments.integers(op, "kernel_size", kernel_size, rank)
        output = _output_sizes(op, sizes, output_size, output_ratio)
        axes = list(zip(sizes, kernel, output, strict=True))
        if not all(k > 0 and 0 < count <= size - k + 1 for size, k, count in axes):
            raise RuntimeError(f"{op}: {output} windows of size {kernel} do not fit input {sizes}")
        draws = _random_samples
        if draws is None:
            draws = ops.rand((*planes, rank), dtype=images.dtype, device=images.device)
        if draws._shape != (*planes, rank):
            raise RuntimeError(f"{op}: _random_samples {draws._shape} must be {(*planes, rank)}")
        draws = draws.detach().to_dense()
        draws = draws.flip(-1) if rank == 2 else draws  # for images, the width's comes first

        pixels: Any = 0  # becomes (N, C, *output, *kernel)
        for axis, (size, k, count) in enumerate(axes):
            shape = [1] * (2 * rank)
            shape[axis], shape[rank + axis] = count, k
            positions = _windows(draws[..., axis], size, k, count)
            pixels = pixels * size + positions.reshape(*planes, *shape)
        pixels = pixels.flatten(-rank)
        values = images.flatten(2).gather(2, pixels.flatten(2)).reshape(pixels._shape)
        largest, taps = values.max(-1)
        if not return_indices:
            return batched_like(largest, input)
        indices = pixels.gather(-1, taps.unsqueeze(-1)).squeeze(-1)
        return batched_like(largest, input), batched_like(indices, input)

    return fractional_max_pool


fractional_max_pool2d, fractional_max_pool3d = map(_fractional_max_pool, (2, 3))
fractional_max_pool2d_with_indices = with_indices(fractional_max_pool2d)
fractional_max_pool3d_with_indices = with_indices(fractional_max_pool3d)
