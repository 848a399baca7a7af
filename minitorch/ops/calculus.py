"""Integrals and slopes of a function that is known by its samples."""

from typing import Any

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.joining import cat
from minitorch.ops.precision import widened

__all__ = ["cumulative_trapezoid", "gradient", "trapezoid"]


def _neighbours(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first."""
    size = values.size(dim)
    return values.narrow(dim, 0, max(size - 1, 0)), values.narrow(
        dim, min(size, 1), max(size - 1, 0)
    )


def _along(op: str, positions: Tensor, values: Tensor, dim: int) -> Tensor:
    """A vector with a position for each sample, shaped to broadcast with the values."""
    if positions._shape != (values._shape[dim],):
        raise RuntimeError(
            f"{op}: dimension {dim} of {list(values._shape)} needs one position for each sample, "
            f"but the positions have shape {list(positions._shape)}"
        )
    return positions.reshape(len(positions), *[1] * (values.ndim - dim - 1))


def _areas(op: str, y: Tensor, x: Tensor | None, dx: Number | None, dim: int) -> tuple[Tensor, int]:
    """Twice the area of each trapezoid, and their dimension counted from the back."""
    dim = y._existing_dim(op, dim)
    if x is not None and dx is not None:
        raise TypeError(f"{op}() takes the positions x or the step dx, not both")
    if dtypes.bool_ in (y.dtype, None if x is None else arguments.tensor(op, "x", x).dtype):
        raise RuntimeError(f"{op} does not take bool tensors. Use .float().")
    back = dim - y.ndim
    left, right = _neighbours(y, back)
    if x is None:
        return (left + right) * (1 if dx is None else arguments.number(op, "dx", dx)), back
    x = _along(op, x, y, dim) if x.ndim == 1 else x[(None,) * (y.ndim - x.ndim)]
    starts, ends = _neighbours(x, back)
    return (left + right) * (ends - starts), back


@declare("function, out")
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1
) -> Tensor:
    """The integral along `dim` by the trapezoid rule, at positions `x` or in steps of `dx` (1)."""
    areas, dim = _areas("trapezoid", y, x, dx, dim)
    return areas.sum(dim) / 2


@declare("function, out")
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1
) -> Tensor:
    """`trapezoid` from the first sample to each later one, so `dim` gets shorter by one."""
    areas, dim = _areas("cumulative_trapezoid", y, x, dx, dim)
    return areas.cumsum(dim) / 2


def _slopes(values: Tensor, dim: int, spacing: Tensor | Number, edge_order: int) -> Tensor:
    """Those of the parabola through each sample and its neighbours."""
    back, size = dim - values.ndim, values._shape[dim]
    if size <= edge_order:
        raise RuntimeError(
            f"gradient: dimension {dim} has too few samples, {size}, for edge_order={edge_order}"
        )
    before, after = _neighbours(values, back)
    if isinstance(spacing, Tensor) and spacing.ndim:
        steps = _along("gradient", widened(spacing), values, dim).diff(dim=back)
    else:
        steps = values.new_ones(size - 1, *[1] * (-back - 1)) * spacing
    chords = (after - before) / steps
    (left, right), (left_step, right_step) = _neighbours(chords, back), _neighbours(steps, back)
    bend = (right - left) / (left_step + right_step)
    first, last = chords.narrow(back, 0, 1), chords.narrow(back, -1, 1)
    if edge_order == 2:
        first = first - (bend * left_step).narrow(back, 0, 1)
        last = last + (bend * right_step).narrow(back, -1, 1)
    inner = (left * right_step + right * left_step) / (left_step + right_step)
    return cat([first, inner, last], back)


@declare("function, out")
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Any = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """The slope at each sample by central differences: a tensor like `input` for each of `dim`.

    `spacing` is a step, or for each dimension a step or a vector of positions. The ends take
    one-sided differences, of first or second order.
    """
    op = "gradient"
    given = range(input.ndim) if dim is None else arguments.integers(op, "dim", dim)
    dims = [input._existing_dim(op, each) for each in given]
    spacing = 1 if spacing is None else spacing
    steps = spacing if isinstance(spacing, list | tuple) else [spacing] * len(dims)
    if edge_order not in (1, 2) or len(steps) != len(dims) or len(set(dims)) < len(dims):
        raise RuntimeError(
            f"gradient needs an edge_order of 1 or 2, and a spacing for each of distinct dims, but "
            f"got edge_order={edge_order}, dim={dims} and {len(steps)} spacings"
        )
    if input.dtype is dtypes.uint8:
        raise RuntimeError("gradient: differences of uint8 would wrap around. Use .float().")
    values = widened(input)
    slopes = [_slopes(values, *pair, edge_order) for pair in zip(dims, steps, strict=True)]
    return tuple([slope if values is input else slope.to(input.dtype) for slope in slopes])
