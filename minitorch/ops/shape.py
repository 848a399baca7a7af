"""Views composed of the table's, and ops that change a tensor's own shape."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from minitorch.autograd import leaves
from minitorch.autograd.mutation import check_in_place
from minitorch.core import dtypes, shapes
from minitorch.core.buffers import AllocationError
from minitorch.core.modes import mode
from minitorch.core.shapes import Size
from minitorch.core.specs import Spec
from minitorch.core.storage import address_of, align, unblock
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import attribute, declare
from minitorch.ops.generated import functions as table
from minitorch.ops.pieces import cut

__all__ = [
    "as_strided", "broadcast_shapes", "broadcast_tensors", "broadcast_to", "chunk", "dsplit",
    "flatten", "hsplit", "movedim", "narrow", "narrow_copy", "ravel", "resize_as_", "split",
    "split_with_sizes", "t", "tensor_split", "unbind", "unflatten", "vsplit",
]  # fmt: skip


@declare("method")
def view(self: Tensor, *shape: Any, size: Any = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The same memory in another shape, or as another dtype. Raises if the strides forbid it."""
    wanted = dtype or (size if size is not None else shape[0] if len(shape) == 1 else shape)
    if isinstance(wanted, dtypes.dtype):
        return _view_dtype(self, wanted)
    return table._view(self, arguments.integers("view", "size", wanted))


def _view_dtype(self: Tensor, dtype: dtypes.dtype) -> Tensor:
    if self.is_opaque:
        raise RuntimeError("view: an opaque tensor has no views. Call reshape instead.")
    self._require_strided("view")
    unblock(self._storage)
    shape, strides, offset = self._geometry()
    old, new = self.dtype.itemsize, dtype.itemsize
    lengths = [offset * old, *[stride * old for stride in strides]]  # in bytes
    if old != new and shape and (strides[-1] == 1 or shape[-1] == 1):
        lengths[-1] = shape[-1] * old
        shape, strides = (*shape[:-1], lengths[-1] // new), (*[n // new for n in lengths[1:-1]], 1)
        old = new
    if old == new and self.is_cpu and self._storage.address % new:
        align(self._storage)
    if old != new or any(length % new for length in (*lengths, address_of(self._storage))):
        raise RuntimeError(
            f"view: the last dimension of a {self.dtype} tensor of shape {list(self._shape)} and "
            f"stride {self.stride()} does not divide into {dtype} elements"
        )
    return self._window(Spec(shape, strides, dtype, self.device, self.layout), lengths[0] // new)


@declare("function, method")
def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Any view of the tensor's storage."""
    op = "as_strided"
    if arguments.tensor(op, "input", input).is_opaque:
        raise RuntimeError("as_strided: an opaque tensor has no strides. Call to_dense() first.")
    size, stride = arguments.integers(op, "size", size), arguments.integers(op, "stride", stride)
    start = offset = input._first_element
    if storage_offset is not None:
        offset = arguments.integer(op, "storage_offset", storage_offset)
    available = input.untyped_storage().nbytes() // input.dtype.itemsize
    malformed = len(size) != len(stride) or min((*size, *stride, offset)) < 0
    has_memory = 0 not in size and not input.is_meta
    if malformed or (has_memory and offset + shapes.span(size, stride) > available):
        raise RuntimeError(
            f"as_strided: size {list(size)}, stride {list(stride)} and offset {offset} are out of "
            f"bounds for a storage of {available} elements"
        )
    return table._as_strided(input, size, stride, offset - start)


def sliced(input: Tensor, dim: int, part: slice) -> Tensor:
    start, end, step = part.indices(input._shape[dim])
    return table._slice(input, dim, start, len(range(start, end, step)), step)


@declare("method")
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """`view`, in the shape of `other`."""
    return table._view(self, arguments.tensor("view_as", "other", other)._shape)


@declare("method")
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """`reshape`, to the shape of `other`."""
    return self.reshape(arguments.tensor("reshape_as", "other", other)._shape)


@declare("method")
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """`expand`, to the shape of `other`."""
    return self.expand(arguments.tensor("expand_as", "other", other)._shape)


@declare("function, method")
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """The same as `expand`."""
    return input.expand(size)


@declare("function")
def broadcast_shapes(*sizes: int | Sequence[int]) -> Size:
    """The shape that these broadcast to."""
    op = "broadcast_shapes"
    return Size(shapes.broadcast(op, *(arguments.size(op, (size,)) for size in sizes)))


@declare("function")
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Each tensor, expanded to the shape that they broadcast to."""
    arguments.sequence("broadcast_tensors", "tensors", tensors, arguments.tensor)
    shape = shapes.broadcast("broadcast_tensors", *(tensor._shape for tensor in tensors))
    return tuple([tensor if tensor._shape == shape else tensor.expand(shape) for tensor in tensors])


@declare("method")
def sum_to_size(self: Tensor, *size: Any) -> Tensor:
    """Undo broadcasting from `size` by summing."""
    shape = arguments.size("sum_to_size", size)
    if not shapes.expands_to(shape, self._shape):
        raise RuntimeError(f"sum_to_size: {list(shape)} is not expandable to {list(self._shape)}")
    new = self.ndim - len(shape)
    if not shape and not self.dtype.is_inexact:  # a sum, with its dtype, even of one number
        return self.sum()
    grown = [dim for dim, size in enumerate(shape, new) if size != self._shape[dim]]
    if not grown:
        return self.sum(tuple(range(new))) if new else self
    if not new:
        return self.sum(grown, keepdim=True)
    return self.sum([*range(new), *grown]).reshape(shape)


@declare("function, method")
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """`reshape`, with the dimensions from `start_dim` to `end_dim` merged."""
    shape = arguments.tensor("flatten", "input", input)._shape
    start = arguments.dim("flatten", "start_dim", start_dim, input)
    end = arguments.dim("flatten", "end_dim", end_dim, input) + 1
    if start >= end:
        raise RuntimeError(f"flatten: start_dim {start_dim} cannot come after end_dim {end_dim}")
    if shape and end == start + 1:
        return input
    return input.reshape((*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@declare("function, method")
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return flatten(input).contiguous()


@declare("function, method")
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """`reshape`, with one dimension split into `sizes`."""
    dim = input._existing_dim("unflatten", dim)
    shape = input._shape
    parts = shapes.infer_size(
        "unflatten", arguments.integers("unflatten", "sizes", sizes), shape[dim]
    )
    return input.reshape((*shape[:dim], *parts, *shape[dim + 1 :]))


@declare("function, method")
def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    """A view with the `source` dimensions at `destination`, and the others in their order."""
    rank = arguments.tensor("movedim", "input", input).ndim
    moved, places = (
        [
            shapes.wrap_dim("movedim", dim, rank)
            for dim in arguments.integers("movedim", "dims", dims)
        ]
        for dims in (source, destination)
    )
    if not len(moved) == len(places) == len(set(moved)) == len(set(places)):
        raise RuntimeError(f"movedim: {source} and {destination} must pair up, and repeat nothing")
    order = [dim for dim in range(rank) if dim not in moved]
    for place, dim in sorted(zip(places, moved, strict=True)):
        order.insert(place, dim)
    return input.permute(order[:rank])


@declare("function, method")
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a 0-d tensor stays as it is."""
    if input.ndim > 2:
        raise RuntimeError(
            f"t() expects a tensor with <= 2 dimensions, not {input.ndim}. Use transpose."
        )
    return input.transpose(0, -1)


@attribute()
@declare("")
def T(self: Tensor) -> Tensor:
    """A view with the dimensions reversed."""
    return self.permute(range(self.ndim)[::-1]) if self.ndim > 2 else t(self)


@attribute()
@declare("")
def mT(self: Tensor) -> Tensor:
    """A view with the last two dimensions swapped."""
    if self.ndim == 1:
        raise RuntimeError("mT is only supported on matrices or batches of matrices")
    return self.transpose(max(self.ndim - 2, 0), -1)


def _cuttable_dim(op: str, input: Tensor, dim: int) -> int:
    if not arguments.tensor(op, "input", input)._shape:
        raise RuntimeError(f"{op} expects at least a 1-dimensional tensor")
    return arguments.dim(op, "dim", dim, input)


def _one_for_each_piece(op: str, numbers: range) -> list[int]:
    """The list is allocated whole, so too many pieces raise now and not once memory is full."""
    try:
        return list(numbers)
    except MemoryError:
        raise AllocationError(f"{op}: can't allocate memory for {len(numbers)} pieces") from None


@declare("function, method")
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` positions along `dim`, from `start`."""
    dim = _cuttable_dim("narrow", input, dim)
    start, length = arguments.integers("narrow", "start and length", (start, length))
    size = input._shape[dim]
    if not -size <= start <= size:
        raise IndexError(f"narrow: start {start} is out of range for size {size}")
    start += size if start < 0 else 0
    if not 0 <= length <= size - start:
        raise RuntimeError(
            f"narrow: start ({start}) + length ({length}) must lie within size {size}"
        )
    return table._slice(input, dim, start, length, 1)


@declare("function, method, out")
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """`narrow`, with memory of its own."""
    return narrow(input, dim, start, length).clone()


@declare("function, method")
def split(
    tensor: Tensor, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """Views of pieces along `dim`: of one size, the last maybe smaller, or of the sizes listed."""
    dim = _cuttable_dim("split", tensor, dim)
    total = tensor._shape[dim]
    given = split_size if split_size_or_sections is None else split_size_or_sections
    sizes = arguments.integers("split", "split_size", given)
    if not isinstance(given, list | tuple) and sizes[0] > 0:
        starts = _one_for_each_piece("split", range(0, total or 1, sizes[0]))
        sizes = tuple([min(sizes[0], total - start) for start in starts])
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise RuntimeError(f"split: sizes {given} must sum to {total}, the size of dimension {dim}")
    return cut(tensor, dim, sizes)


@declare("function, method")
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """`split`, into pieces of the sizes listed."""
    return split(input, arguments.integers("split_with_sizes", "split_sizes", split_sizes), dim)


@declare("function, method, out")
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` pieces along `dim`, of one size but for the last."""
    total = input._shape[_cuttable_dim("chunk", input, dim)]
    if arguments.integer("chunk", "chunks", chunks) < 1:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got {chunks}")
    return split(input, -(-total // chunks) or [0] * chunks, dim)


@declare("function, method")
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of so many pieces of nearly one size along `dim`, or of those between the indices."""
    dim = _cuttable_dim("tensor_split", input, dim)
    total, given = input._shape[dim], indices_or_sections
    if isinstance(given, Tensor):
        given = given.tolist()
    cuts = arguments.integers("tensor_split", "indices_or_sections", given)
    if arguments.is_integer(given):
        if given < 1:
            raise RuntimeError(f"tensor_split needs 1 or more sections, not {given}")
        size, longer = divmod(total, given)
        pieces = _one_for_each_piece("tensor_split", range(given))[1:]
        cuts = tuple([piece * size + min(piece, longer) for piece in pieces])
    parts = list(itertools.starmap(slice, itertools.pairwise((0, *cuts, total))))
    sizes = [len(range(total)[part]) for part in parts]
    if sum(sizes) == total:  # or else some overlap
        return cut(input, dim, sizes)
    return tuple([sliced(input, dim, part) for part in parts])


tensor_tensor_split = tensor_split  # stored pickles look for it under this name


def _split_evenly(op: str, input: Tensor, cuts: Any, dim: int, rank: int) -> tuple[Tensor, ...]:
    if arguments.tensor(op, "input", input).ndim < rank:
        raise RuntimeError(f"{op} needs {rank} or more dimensions, but got {list(input._shape)}")
    if arguments.is_integer(cuts) and (cuts < 1 or input._shape[dim] % cuts):
        raise RuntimeError(
            f"{op}: dimension {dim} of {list(input._shape)} is not divisible into {cuts} equal "
            "pieces. tensor_split allows unequal ones."
        )
    return tensor_split(input, cuts, dim)


@declare("function, method")
def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` between rows. A number of pieces must divide the size."""
    return _split_evenly("vsplit", input, indices_or_sections, 0, rank=2)


@declare("function, method")
def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` between columns, or of a vector. A number of pieces must divide the size."""
    dim = int(arguments.tensor("hsplit", "input", input).ndim > 1)
    return _split_evenly("hsplit", input, indices_or_sections, dim, rank=1)


@declare("function, method")
def dsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dimension. A number of pieces must divide the size."""
    return _split_evenly("dsplit", input, indices_or_sections, 2, rank=3)


@declare("function, method, out")
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each position along `dim`."""
    _one_for_each_piece("unbind", range(input.size(dim)))
    return cut(input, arguments.dim("unbind", "dim", dim, input))


@declare("method", overridable=False)
def __iter__(self: Tensor) -> Iterator[Tensor]:
    """A view of each position along the first dimension."""
    if not self._shape:
        raise TypeError("iteration over a 0-d tensor")
    if self.requires_grad:
        return iter(cut(self, 0))
    return (self.select(0, index) for index in range(self._shape[0]))


@declare("method")
def __reversed__(self: Tensor) -> Tensor:
    """A copy with the first dimension in reverse."""
    return self.flip((0,)) if self._shape else self


def _become(op: str, self: Tensor, view: Tensor) -> Tensor:
    """Take over the shape, strides and history of one of the tensor's own views."""
    if self.is_opaque:  # its views are copies, which would leave its aliases behind
        view = self.reshape(view._shape)
    if mode.grad_enabled:
        check_in_place(op, self, self.requires_grad)
        self._edge = view._edge
    elif self._edge and not self.is_leaf:
        raise RuntimeError(f"{op}: a tensor with history cannot change its shape under no_grad")
    self._adopt(view)
    self._version_counter.version += 1
    leaves.data_changed(self)
    return self


@declare("method")
def transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """`transpose`, in place."""
    if self.is_opaque:
        raise RuntimeError(
            "transpose_: an opaque tensor has no strides to swap. Call transpose instead."
        )
    return _become("transpose_", self, self.transpose(dim0, dim1))


@declare("method")
def t_(self: Tensor) -> Tensor:
    """`t`, in place."""
    t(self)
    return transpose_(self, 0, -1)


@declare("method")
def squeeze_(self: Tensor, dim: Any = None) -> Tensor:
    """`squeeze`, in place."""
    return _become("squeeze_", self, self.squeeze(dim))


@declare("method")
def unsqueeze_(self: Tensor, dim: int) -> Tensor:
    """`unsqueeze`, in place."""
    return _become("unsqueeze_", self, self.unsqueeze(dim))


@declare("method")
def as_strided_(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`as_strided`, in place."""
    return _become("as_strided_", self, self.as_strided(*args, **kwargs))


@declare("method")
def resize_(self: Tensor, *size: Any) -> Tensor:
    """Take a new shape, contiguously. A tensor that outgrows its storage moves to a new one."""
    shape = arguments.size("resize_", size)
    if shape == self._shape:
        return self
    if self.requires_grad or self.layout.is_sparse:
        raise RuntimeError("resize_: a tensor that is sparse or needs a gradient cannot be resized")
    self._version_counter.version += 1
    if self.is_opaque:
        self._adopt(resize_(self.to_dense(), shape).to_opaque())
        self._base = None
        return self
    kept = self.untyped_storage().nbytes() // self.dtype.itemsize - self._first_element
    memory = self._view((kept,), (1,), self._first_element)
    if math.prod(shape) > kept:
        old, memory = memory, self.new_empty(math.prod(shape))
        memory[:kept] = old
        self._base = None
    self._adopt(memory._view(shape, shapes.dense_strides(shape), memory._first_element))
    return self


@declare("function, method")
def resize_as_(self: Tensor, the_template: Tensor) -> Tensor:
    """`resize_`, to the shape of another tensor."""
    return resize_(self, the_template._shape)
