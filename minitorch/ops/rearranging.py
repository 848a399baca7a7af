"""Repeating, rolling and turning tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.core.layouts import contiguous_format
from minitorch.core.tensor import Tensor, from_array
from minitorch.core.windows import Run, whole
from minitorch.ops import arguments
from minitorch.ops.creation import arange, empty
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import cat, stack

__all__ = [
    "cartesian_prod", "combinations", "diff", "fliplr", "flipud", "meshgrid", "repeat_interleave",
    "roll", "rot90", "tile", "vander",
]  # fmt: skip


@declare("method")
def repeat(self: Tensor, *sizes: Any, repeats: Any = None) -> Tensor:
    """Copies of the whole tensor side by side, so many along each dimension."""
    counts = arguments.size("repeat", sizes if repeats is None else (repeats,))
    if len(counts) < self.ndim:
        raise RuntimeError(f"repeat: {list(counts)} needs a count for each of {list(self._shape)}")
    pairs = list(zip(counts, (1,) * (len(counts) - self.ndim) + self._shape, strict=True))
    spaced = self.reshape([n for _, size in pairs for n in (1, size)])
    copies = spaced.expand(list(itertools.chain(*pairs))).clone(memory_format=contiguous_format)
    return copies.reshape([count * size for count, size in pairs])


@declare("function, method, out")
def tile(input: Tensor, *sizes: Any, dims: Any = None) -> Tensor:
    """`repeat`, where leading dimensions without a count appear once."""
    counts = arguments.size("tile", sizes if dims is None else (dims,))
    return repeat(input, (1,) * (input.ndim - len(counts)) + counts)


@declare("function, method, out")
def repeat_interleave(
    input: Tensor,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each slice along `dim`, `repeats` times in a row. Given counts alone, it repeats 0, 1, ..."""
    op = "repeat_interleave"
    if repeats is None:
        input, repeats = arange(input.numel(), dtype=input.dtype, device=input.device), input
    if dim is None:
        input, dim = input.flatten(), 0
    dim = input._existing_dim(op, dim)
    before, size, after = input._shape[:dim], input._shape[dim], input._shape[dim + 1 :]
    if isinstance(repeats, Tensor) and repeats.dtype.category != dtypes.INTEGER:
        raise NotImplementedError(f"{op}: repeats must be integers, not {repeats.dtype}")
    if isinstance(repeats, Tensor) and repeats.is_meta and output_size is not None:
        result = input.index_select(dim, repeats.new_empty(output_size))
    elif not isinstance(repeats, Tensor) or repeats._shape in ((), (1,)):
        (count,) = arguments.size(op, (repeats,))
        copies = input.unsqueeze(dim + 1).expand(*before, size, count, *after)
        result = copies.clone(memory_format=contiguous_format).flatten(dim, dim + 1)
    elif repeats.sum(dtype=dtypes.float64) >= 2.0**62:
        raise RuntimeError(f"{op}: the sum of the repeats overflows: {repeats}")
    elif repeats._shape != (size,) or (repeats < 0).any():
        raise RuntimeError(f"{op}: repeats must be 1 or {size} counts, none negative: {repeats}")
    else:
        places = arange(int(repeats.sum()), device=repeats.device)
        sources = table._searchsorted(repeats.cumsum(0), places, True)
        result = input.index_select(dim, sources)
    if output_size not in (None, result._shape[dim]):
        raise RuntimeError(f"{op}: output_size is {output_size}, not {result._shape[dim]}")
    return result


@declare("function, method, out")
def roll(input: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Shift along each of `dims`, or the flattened tensor. What leaves one end enters the other."""
    shifts = arguments.integers("roll", "shifts", shifts)
    dims = () if dims is None else arguments.integers("roll", "dims", dims)
    if not dims and len(shifts) == 1:
        return roll(input.flatten(), shifts, 0).reshape(input._shape)
    if not shifts or len(shifts) != len(dims):
        raise RuntimeError(f"roll: shifts {list(shifts)} and dims {list(dims)} must pair up")
    if not input.numel():
        return input.clone()
    totals = [0] * input.ndim
    for shift, dim in zip(shifts, dims, strict=True):
        totals[input._existing_dim("roll", dim)] += shift
    runs = [
        (Run(size - shift, shift), Run(0, size - shift)) if (shift := total % size) else whole(size)
        for size, total in zip(input._shape, totals, strict=True)
    ]
    return table._rearrange(input, tuple(runs), 0)


@declare("function, method, out")
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse."""
    return _flipped("flipud", input, 0)


@declare("function, method, out")
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse."""
    return _flipped("fliplr", input, 1)


def _flipped(op: str, input: Tensor, dim: int) -> Tensor:
    if input.ndim <= dim:
        raise RuntimeError(f"{op} reverses dimension {dim}, which {list(input._shape)} lacks")
    return input.flip((dim,))


@declare("function, method, out")
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy after `k` quarter turns from the first of `dims` towards the second."""
    plane = {dim % input.ndim for dim in dims if -input.ndim <= dim < input.ndim}
    if len(dims) != 2 or len(plane) != 2:
        raise RuntimeError(f"rot90 needs two dimensions of {list(input._shape)}, but got {dims}")
    first, second = dims
    flipped = input.flip([(), (second,), (first, second), (first,)][k % 4])
    return flipped.transpose(first, second) if k % 2 else flipped


@declare("function, method, out")
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `dim`, `n` times over."""
    if not input._shape or n < 0:
        raise RuntimeError(f"diff needs a dimension and n >= 0, not {list(input._shape)} and {n}")
    if n == 0:
        return input.clone()
    input = cat([part for part in (prepend, input, append) if part is not None], dim)
    subtract: Any = table.logical_xor if input.dtype is dtypes.bool_ else table.sub
    for _ in range(min(n, input.size(dim))):
        length = input.size(dim) - 1
        input = subtract(input.narrow(dim, 1, length), input.narrow(dim, 0, length))
    return input


@declare("function")
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector, expanded over the grid of them all. "xy" swaps the first two dimensions."""
    given = tensors[0] if len(tensors) == 1 and not isinstance(tensors[0], Tensor) else tensors
    vectors = arguments.sequence("meshgrid", "tensors", given, arguments.tensor)
    if len({vector.dtype for vector in vectors}) != 1 or any(v.ndim > 1 for v in vectors):
        found = [(vector.dtype, list(vector.shape)) for vector in vectors]
        raise RuntimeError(f"meshgrid needs vectors of one dtype, but got {found}")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', not {indexing!r}")
    shape = [vector.numel() for vector in vectors]
    grids = [
        vector.reshape(shape[dim], *[1] * (len(shape) - dim - 1)).expand(shape)
        for dim, vector in enumerate(vectors)
    ]
    is_swapped = indexing == "xy" and len(grids) > 1
    return tuple([grid.transpose(0, 1) if is_swapped else grid for grid in grids])


@declare("function")
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector."""
    columns = [grid.flatten() for grid in meshgrid(*tensors)]
    return stack(columns, 1) if len(columns) > 1 else columns[0]


@declare("function, out")
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` of a vector's elements, in their order."""
    if input.ndim != 1 or arguments.integer("combinations", "r", r) < 0:
        raise RuntimeError(f"combinations needs a vector and r >= 0, not {input.shape} and {r}")
    if not r:
        return input.new_empty(0)
    # With replacement, the k-th choice is that among r - 1 more elements without it, less k.
    pool = len(input) + (r - 1) * bool(with_replacement)
    count = math.comb(pool, r)
    choices = itertools.chain.from_iterable(itertools.combinations(range(pool), r))
    positions = empty(count, r, dtype=dtypes.int64, device="cpu")
    positions.view(-1).copy_(from_array(np.fromiter(choices, np.int64, count * r)))
    return input[positions - arange(r, device="cpu") if with_replacement else positions]


@declare("function, out")
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The powers of a vector's elements from N - 1 down to 0, or `increasing`, a row for each."""
    if x.ndim != 1 or (N is not None and N < 0):
        raise RuntimeError(f"vander needs a vector and N >= 0, but got {x.shape} and {N}")
    is_first = arange(len(x) if N is None else N, device=x.device) == 0
    powers = x.unsqueeze(1).masked_fill(is_first, 1).cumprod(1)
    return powers if increasing else powers.flip(1)
