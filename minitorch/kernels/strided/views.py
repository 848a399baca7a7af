"""Views: new shapes, strides and offsets over the same storage."""

import math

from minitorch.core import dtypes, keys, shapes
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.marks import on_tensors


def viewed(op: str, self: Tensor, size: Shape) -> Tensor | None:
    shape = shapes.infer_size(op, size, math.prod(self._shape))
    array = self._look()
    if array.flags.c_contiguous and array.size:
        # Given the same shape, NumPy would keep odd strides in the dimensions of size 1.
        flat = array.reshape(array.size) if shape == self._shape else array
        return self._view_as_array(flat.reshape(shape), self._first_element)
    strides = shapes.view_strides(self._shape, self._strides(), shape)
    return None if strides is None else self._view(shape, strides, self._first_element)


@on_tensors
def view(self: Tensor, size: Shape) -> Tensor:
    result = viewed("view", self, size)
    if result is None:
        raise RuntimeError(
            f"view: size {list(size)} is not compatible with the tensor's size {list(self._shape)} "
            f"and stride {self._strides()}. Use .reshape(...) instead, which copies if it must."
        )
    return result


@on_tensors
def reshape(self: Tensor, shape: Shape) -> Tensor:
    result = viewed("reshape", self, shape)
    return view(copying.converted(self, self.dtype, None), shape) if result is None else result


@on_tensors
def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    array = self._look()
    return self._view_as_array(
        array.swapaxes(dim0, dim1) if self._shape else array, self._first_element
    )


@on_tensors
def permute(self: Tensor, dims: Shape) -> Tensor:
    rank = len(self._shape)
    order = [shapes.wrap_dim("permute", dim, rank) for dim in dims] if len(dims) == rank else []
    if len(dims) != rank or len(set(order)) != rank:
        raise RuntimeError(f"permute: {dims} must name each of the tensor's {rank} dimensions once")
    return self._view_as_array(self._look().transpose(order), self._first_element)


@on_tensors
def expand(self: Tensor, size: Shape) -> Tensor:
    new = len(size) - len(self._shape)
    shape = tuple(
        [self._shape[i - new] if s == -1 and i >= new >= 0 else s for i, s in enumerate(size)]
    )
    if min(shape, default=0) < 0 or not shapes.expands_to(self._shape, shape):
        raise RuntimeError(
            f"expand: shape {list(self._shape)} cannot become {list(size)}: only dimensions of "
            "size 1 and new leading ones can grow"
        )
    kept = zip(self._shape, shape[new:], self._strides(), strict=True)
    strides = (0,) * new + tuple([stride if old == now else 0 for old, now, stride in kept])
    return self._view(shape, strides, self._first_element)


@on_tensors
def squeeze(self: Tensor, dim: Shape) -> Tensor:
    dropped = tuple([d for d in dim if self._shape[d] == 1])
    return self._view_as_array(self._look().squeeze(dropped), self._first_element)


@on_tensors
def unsqueeze(self: Tensor, dim: int) -> Tensor:
    shape, strides, offset = self._geometry()
    dim = shapes.wrap_dim("unsqueeze", dim, len(shape) + 1)
    stride = shape[dim] * strides[dim] if dim < len(shape) else 1
    return self._view(
        (*shape[:dim], 1, *shape[dim:]), (*strides[:dim], stride, *strides[dim:]), offset
    )


@on_tensors
def select(self: Tensor, dim: int, index: int) -> Tensor:
    if not self._shape:
        raise IndexError("select: a 0-d tensor has no dimension to index. Use item().")
    size = self._shape[dim]
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    array = self._look()
    offset = self._first_element + index % size * array.strides[dim] // array.itemsize
    return self._view_as_array(array[(slice(None),) * dim + (index, ...)], offset)


@on_tensors
def slice_(self: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    array = self._look()
    offset = self._first_element + start * array.strides[dim] // array.itemsize
    return self._view_as_array(array[(slice(None),) * dim + (slice(start, end, step),)], offset)


@on_tensors
def diagonal(self: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    if dim1 == dim2:
        raise RuntimeError(f"diagonal: the two dimensions cannot both be {dim1}")
    shape, strides, start = self._geometry()
    down, across = max(-offset, 0), max(offset, 0)
    length = max(min(shape[dim1] - down, shape[dim2] - across), 0)
    others = [dim for dim in range(len(shape)) if dim not in (dim1, dim2)]
    return self._view(
        (*[shape[dim] for dim in others], length),
        (*[strides[dim] for dim in others], strides[dim1] + strides[dim2]),
        start + (down * strides[dim1] + across * strides[dim2] if length else 0),
    )


@on_tensors
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    shape, strides = list(self._shape), list(self._strides())
    length, stride = (shape[dimension], strides[dimension]) if shape else (1, 1)
    if not 0 <= size <= length or step < 1:
        raise RuntimeError(f"unfold: size {size} with step {step} does not fit length {length}")
    if shape:
        shape[dimension], strides[dimension] = (length - size) // step + 1, stride * step
    return self._view((*shape, size), (*strides, stride), self._first_element)


@on_tensors
def as_strided(self: Tensor, size: Shape, stride: Shape, storage_offset: int | None) -> Tensor:
    offset = self._first_element if storage_offset is None else storage_offset
    available = self._storage.nbytes() // self.dtype.itemsize
    malformed = len(size) != len(stride) or min((*size, *stride, offset)) < 0
    if malformed or (0 not in size and offset + shapes.span(size, stride) > available):
        raise RuntimeError(
            f"as_strided: size {list(size)}, stride {list(stride)} and offset {offset} are out of "
            f"bounds for a storage of {available} elements"
        )
    return self._view(size, stride, offset)


@on_tensors
def view_dtype(self: Tensor, dtype: dtypes.dtype) -> Tensor:
    offset, misfit = divmod(self._first_element * self.dtype.itemsize, dtype.itemsize)
    try:
        array = self._look().view(dtype.numpy)
    except ValueError:
        misfit = True
    if misfit or any(n % dtype.itemsize for n in (self.data_ptr(), *array.strides)):
        raise RuntimeError(
            f"view: the last dimension of a {self.dtype} tensor of shape {list(self._shape)} and "
            f"stride {self._strides()} does not divide into {dtype} elements"
        )
    result = self._view_as_array(array, offset)
    result.dtype, result._key = dtype, dtype.key | self._key & keys.CUDA
    return result
