"""Arithmetic on shapes and strides. Strides count elements."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex, overload

from minitorch import _native
from minitorch.core.layouts import CHANNELS_LAST

Shape = tuple[int, ...]
# Dimensions from the outermost in memory to the innermost. None is the contiguous order.
Order = tuple[int, ...] | None


if TYPE_CHECKING:
    _Sizes = tuple[int, ...]
else:
    _Sizes = _native.core.Size  # whose slices keep its class


class Size(_Sizes):
    """A tensor's shape."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> Self:
        return sizes if type(sizes) is cls else super().__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        """How many elements a tensor of this shape has."""
        return math.prod(self)

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl]
        def __getitem__(self, index: SupportsIndex) -> int: ...
        @overload
        def __getitem__(self, index: slice) -> "Size": ...

    def __add__(self, other: Any) -> "Size":
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: Any) -> "Size":
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> "Size":
        return Size(tuple.__mul__(self, count))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class Geometry(NamedTuple):
    """Where a strided tensor's elements lie in its storage."""

    shape: Shape
    strides: Shape
    offset: int


class GeometryError(RuntimeError, ValueError):
    """Sizes or strides overflow. PyTorch raises one base and NumPy the other."""


def wrap_dim(op: str, dim: int, rank: int) -> int:
    """`dim` counted from the front. A 0-d tensor answers to 0 and -1."""
    count = rank or 1
    if not -count <= dim < count:
        raise IndexError(
            f"{op}: Dimension out of range (expected to be in range of "
            f"[{-count}, {count - 1}], but got {dim})"
        )
    return dim % count


def broadcast(op: str, *shapes: Sequence[int]) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in enumerate(shape, len(result) - len(shape)):
            if result[dim] == 1:
                result[dim] = size
            elif size != 1 and size != result[dim]:
                raise RuntimeError(
                    f"{op}: shapes {' and '.join(str(tuple(s)) for s in shapes)} do not broadcast: "
                    f"size {result[dim]} must match size {size} at dimension {dim}, or one be 1"
                )
    return tuple(result)


def expands_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def infer_size(op: str, shape: Shape, numel: int) -> Shape:
    """`shape` with its -1, if it has one, replaced so that it holds `numel` elements."""
    known = math.prod(shape)
    if min(shape, default=0) >= 0:
        if known == numel:
            return shape
    elif min(shape) < -1 or shape.count(-1) > 1:
        raise RuntimeError(f"{op}: in shape {list(shape)} only one size may be negative, and -1")
    elif known and numel % known == 0:
        return tuple([numel // -known if size == -1 else size for size in shape])
    raise RuntimeError(f"{op}: shape '{list(shape)}' is invalid for input of size {numel}")


def dense_strides(shape: Shape, order: Order = None) -> Shape:
    strides, step = [0] * len(shape), 1
    for dim in reversed(order or range(len(shape))):
        strides[dim] = step
        step *= shape[dim] or 1
    return tuple(strides)


def order_with(shape: Shape, strides: Shape) -> Order:
    """The order whose `dense_strides` these are."""
    order = tuple(sorted(range(len(shape)), key=lambda dim: (-strides[dim], shape[dim] <= 1)))
    return None if strides == dense_strides(shape) else order


def expanded_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    new = len(target) - len(shape)
    kept = zip(shape, target[new:], strides, strict=True)
    return (0,) * new + tuple([stride if old == now else 0 for old, now, stride in kept])


def is_dense(shape: Shape, strides: Shape, order: Order = None) -> bool:
    """Whether the elements fill a stretch of memory in this order."""
    expected = dense_strides(shape, order)
    return 0 in shape or all(
        size == 1 or a == b for size, a, b in zip(shape, strides, expected, strict=True)
    )


def span(shape: Shape, strides: Shape) -> int:
    """How many elements of storage lie from the first element to the last."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def may_overlap_itself(shape: Shape, strides: Shape) -> bool:
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in shape
        reach += (size - 1) * stride
    return False


def common_order(shape: Shape, operands: Sequence[Shape]) -> Order:
    """The order in which operands with these strides lie. The first with an opinion decides."""

    def lies_outside(a: int, b: int) -> bool | None:
        for strides in operands:
            if strides[a] and strides[b]:
                if strides[a] != strides[b]:
                    return strides[a] > strides[b]
                if shape[a] > shape[b]:
                    return True
        return None

    inner_first = list(reversed(range(len(shape))))
    for moving in range(1, len(shape)):
        for other in reversed(range(moving)):
            swap = lies_outside(inner_first[other], inner_first[moving])
            if swap:
                inner_first[other], inner_first[moving] = inner_first[moving], inner_first[other]
                moving = other
            elif swap is not None:
                break
    order = tuple(reversed(inner_first))
    return None if order == tuple(range(len(shape))) else order


def channels_last_order(shape: Shape, strides: Shape) -> Order:
    """The channels-last order if these strides suggest it, else None."""
    order = CHANNELS_LAST.get(len(shape))
    if order is None or 0 in shape or strides[1] == 0:
        return None
    least = strides[1]
    for dim in reversed(order):
        if strides[dim] < least or (dim == 0 and least == strides[1]):
            return None
        least = strides[dim] * shape[dim]
    return order


def view_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """Strides that show the same elements in `new_shape`, or None if there are none."""
    if 0 in shape or not shape:
        return strides if shape == new_shape else dense_strides(new_shape)
    # Neighbouring dimensions that step evenly form a run; new ones must split runs exactly.
    runs = [[shape[-1], strides[-1]]]
    for size, stride in zip(shape[-2::-1], strides[-2::-1], strict=True):
        if size == 1 or stride == runs[-1][0] * runs[-1][1]:
            runs[-1][0] *= size
        else:
            runs.append([size, stride])
    result: list[int] = []
    sizes = list(new_shape)
    for length, stride in runs:
        covered = 1
        while sizes and (covered < length or sizes[-1] == 1):
            result.append(covered * stride)
            covered *= sizes.pop()
        if covered != length:
            return None
    return tuple(reversed(result))
