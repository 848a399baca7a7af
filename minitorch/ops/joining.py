"""Joining tensors."""

import functools
from collections.abc import Sequence

from minitorch.core import shapes
from minitorch.core.dtypes import promote_types
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing
from minitorch.ops.generated import functions as table

__all__ = ["cat", "stack"]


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
    dtype = functools.reduce(promote_types, {tensor.dtype for tensor in given})
    parts = [tensor if tensor.dtype is dtype else tensor.to(dtype) for tensor in parts or given]
    return writing.store("cat", table._cat(parts, dim), out)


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
    if dim == len(shape) or shape == (0,) or len(shape) > 3:
        return cat([tensor.unsqueeze(dim) for tensor in given], dim, out=out)
    joined = cat(given, dim).reshape(*shape[:dim], len(given), *shape[dim:])  # no view of each
    return writing.store("stack", joined, out)
