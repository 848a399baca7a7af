"""Joining tensors."""

import functools
from collections.abc import Sequence
from typing import Any

from minitorch.core import shapes
from minitorch.core.dtypes import promote_types
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "cat", "column_stack", "dstack", "hstack", "stack",
    "vstack",
]  # fmt: skip


def _promoted(parts: Sequence[Tensor], given: Sequence[Tensor]) -> Sequence[Tensor]:
    if len(found := {tensor.dtype for tensor in given}) == 1:
        return parts
    dtype = functools.reduce(promote_types, found)
    return [tensor.to(dtype) for tensor in parts]


@declare("function")
def cat(
    tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """The tensors joined along an existing dimension. Those of shape (0,) are passed over."""
    given = arguments.sequence("cat", "tensors", tensors, arguments.tensor)
    if not given:
        raise ValueError("cat: expected a non-empty list of Tensors")
    parts = [tensor for tensor in given if tensor._shape != (0,)]
    first = (parts or given)[0]._shape
    if not all(tensor._shape for tensor in given):
        raise RuntimeError("cat: a zero-dimensional tensor cannot be concatenated. Use stack.")
    dim = arguments.dim("cat", "dim", dim if axis is None else axis, parts[0]) if parts else 0
    for shape in {tensor._shape for tensor in parts}:
        if (
            len(shape) != len(first)
            or shape[:dim] + shape[dim + 1 :] != first[:dim] + first[dim + 1 :]
        ):
            raise RuntimeError(
                f"cat: Sizes of tensors must match except in dimension {dim}, "
                f"but got {list(first)} and {list(shape)}"
            )
    return writing.store("cat", table._cat(_promoted(parts or given, given), dim), out)


@declare("function")
def stack(
    tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """Tensors of one shape, joined along a new dimension."""
    given = arguments.sequence("stack", "tensors", tensors, arguments.tensor)
    if not given:
        raise RuntimeError("stack expects a non-empty list of Tensors")
    shape = given[0]._shape
    for index, tensor in enumerate(given):
        if tensor._shape != shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(shape)} at entry 0 "
                f"and {list(tensor._shape)} at entry {index}"
            )
    dim = shapes.wrap_dim("stack", dim if axis is None else axis, len(shape) + 1)
    return writing.store("stack", table._stack(_promoted(given, given), dim), out)


def _with_rank(op: str, tensors: Sequence[Tensor], rank: int) -> list[Tensor]:
    """A vector becomes a row, and a matrix gets its third dimension at the end."""
    result = []
    for tensor in arguments.sequence(op, "tensors", tensors, arguments.tensor):
        while tensor.ndim < rank:
            tensor = tensor.unsqueeze(2 if tensor.ndim == 2 else 0)
        result.append(tensor)
    return result


def _at_least(rank: int, given: tuple[Any, ...]) -> Any:
    op, only = f"atleast_{rank}d", given[0] if len(given) == 1 else given
    if isinstance(only, Tensor):
        return _with_rank(op, given, rank)[0]
    return tuple(_with_rank(op, only, rank))


@declare("function")
def atleast_1d(*tensors: Any) -> Any:
    """Each tensor, with one dimension or more."""
    return _at_least(1, tensors)


@declare("function")
def atleast_2d(*tensors: Any) -> Any:
    """Each tensor, with two dimensions or more."""
    return _at_least(2, tensors)


@declare("function")
def atleast_3d(*tensors: Any) -> Any:
    """Each tensor, with three dimensions or more."""
    return _at_least(3, tensors)


@declare("function")
def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Vectors end to end, or matrices side by side."""
    parts = _with_rank("hstack", tensors, 1)
    return cat(parts, int(any(part.ndim > 1 for part in parts[:1])), out=out)


@declare("function")
def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Rows or matrices, one below the other."""
    return cat(_with_rank("vstack", tensors, 2), 0, out=out)


@declare("function")
def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """The tensors joined along their third dimension."""
    return cat(_with_rank("dstack", tensors, 3), 2, out=out)


@declare("function")
def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Columns or matrices, side by side."""
    parts = _with_rank("column_stack", tensors, 1)
    return cat([part if part.ndim > 1 else part.unsqueeze(1) for part in parts], 1, out=out)
