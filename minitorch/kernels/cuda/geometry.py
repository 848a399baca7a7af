"""Launch sizes, vector widths and index types, as plain functions of shapes and addresses."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from minitorch.core.shapes import Shape

THREADS_PER_BLOCK = 256
VECTOR_BYTES = 16
# elementwise.cuh has the same two numbers. Two loads in flight hide more of memory's latency.
WARP = 32
VECTORS_PER_THREAD = 2
# The spare threads of the last block count past the end, and must not overflow either.
LARGEST_INT32_INDEX = 2**31 - 1 - THREADS_PER_BLOCK


class Footprint(NamedTuple):
    """Where an array's elements lie. Strides count elements, and are 0 where it is broadcast."""

    address: int
    itemsize: int
    strides: Shape


def blocks(threads: int) -> int:
    return -(-threads // THREADS_PER_BLOCK)


@functools.lru_cache(maxsize=4096)
def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The lowest and the highest offset of any element."""
    ends = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(end for end in ends if end < 0), sum(end for end in ends if end > 0)


def may_overlap(shape: Shape, *pair: Footprint) -> bool:
    starts, stops = [], []
    for address, itemsize, strides in pair:
        lowest, highest = reach(shape, strides)
        starts.append(address + lowest * itemsize)
        stops.append(address + (highest + 1) * itemsize)
    return max(starts) < min(stops)


def index_type(*extents: int) -> str:
    """The C++ type that holds these counts and offsets. A GPU is quicker at 32 bits."""
    return "int32" if max(map(abs, extents)) <= LARGEST_INT32_INDEX else "int64"


def merged(shape: Shape, strides: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """The same walk in the fewest dimensions, at least one, and in the first array's order."""
    dims: list[tuple[int, list[int]]] = []
    for dim in sorted(range(len(shape)), key=lambda dim: -abs(strides[0][dim])):
        size, steps = shape[dim], [array[dim] for array in strides]
        if size == 1:
            continue
        if dims and dims[-1][1] == [step * size for step in steps]:
            size *= dims.pop()[0]
        dims.append((size, steps))
    sizes, by_dim = zip(*(dims or [(1, [1] * len(strides))]), strict=True)
    return sizes, list(zip(*by_dim, strict=True))


def is_dense(arrays: Sequence[Footprint]) -> bool:
    """Whether, once merged, each is one run of elements or a single one. The first is a run."""
    return arrays[0].strides == (1,) and all(array.strides in ((0,), (1,)) for array in arrays)


def _widths(arrays: Sequence[Footprint]) -> list[int]:
    """The vector widths above 1, widest first. The largest element fills the 16 bytes."""
    widest = VECTOR_BYTES // max(array.itemsize for array in arrays)
    return [width for width in (16, 8, 4, 2) if width <= widest]


def dense_width(arrays: Sequence[Footprint]) -> tuple[int, int]:
    """The widest vector that runs of elements allow, and the head that precedes the first one."""
    runs = [array for array in arrays if array.strides[-1]]
    for width in _widths(runs):
        heads = {-(array.address // array.itemsize) % width for array in runs}
        if len(heads) == 1:
            return width, heads.pop()
    return 1, 0


def dense_threads(size: int, width: int, head: int) -> tuple[int, int]:
    """How many threads take vectors, in whole warps, and how many there are in all."""
    per_thread = width * VECTORS_PER_THREAD
    vector_threads = max(size - head, 0) // (per_thread * WARP) * WARP
    return vector_threads, vector_threads + size - vector_threads * per_thread


def strided_width(shape: Shape, arrays: Sequence[Footprint]) -> int:
    """The widest vector that divides the last dimension, and finds every row aligned."""
    rows = [array for array in arrays if array.strides[-1]]
    if not arrays[0].strides[-1] or any(array.strides[-1] != 1 for array in rows):
        return 1
    counts = [shape[-1]]
    for array in rows:
        counts += [array.address // array.itemsize, *array.strides[:-1]]
    return next((width for width in _widths(rows) if not any(n % width for n in counts)), 1)
