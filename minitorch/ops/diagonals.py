"""The diagonals and triangles of matrices."""

from typing import Any

from minitorch.core import devices, dtypes, shapes
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import Options, arange, empty
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.joining import cat
from minitorch.planning import autocast

__all__ = [
    "block_diag", "diag", "diag_embed", "diagflat", "trace", "tril", "tril_indices", "triu",
    "triu_indices",
]  # fmt: skip


def _triangle(op: str, input: Tensor, diagonal: int, upper: bool) -> Tensor:
    shape, diagonal = input._shape, arguments.integer(op, "diagonal", diagonal)
    if len(shape) < 2:
        raise RuntimeError(f"{op} needs at least 2 dimensions, but got shape {list(shape)}")
    return table._triangle(input, min(max(diagonal, -shape[-2]), shape[-1]), upper)


@declare("function, method, inplace, out")
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy with zeros above the given diagonal."""
    return _triangle("tril", input, diagonal, False)


@declare("function, method, inplace, out")
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy with zeros below the given diagonal."""
    return _triangle("triu", input, diagonal, True)


def _positions(new: Options, rows: int, columns: int, diagonal: int, upper: bool) -> Tensor:
    """Those above a diagonal, or all the others."""
    lasts = arange(diagonal, diagonal + rows, device="cpu")
    if new.device is devices.meta:
        lower = int((lasts + 1).clamp(0, columns).sum())
        return new.finish(new.empty(2, rows * columns - lower if upper else lower))
    above = arange(columns, device="cpu") > lasts.unsqueeze(1)
    return new.finish((above if upper else ~above).nonzero().T.contiguous().to(new.dtype))


@declare("function")
def tril_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of the places that `tril` keeps."""
    return _positions(Options("tril_indices", dtypes.int64, **options), row, col, offset, False)


@declare("function")
def triu_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of the places that `triu` keeps."""
    return _positions(Options("triu_indices", dtypes.int64, **options), row, col, offset - 1, True)


@declare("function, method, out")
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices in `dim1` and `dim2` that are zero but for the last dimension on a diagonal."""
    shape, side = list(input._shape[:-1]), input.size(-1) + abs(offset)
    for dim in sorted(shapes.wrap_dim("diag_embed", d, input.ndim + 1) for d in (dim1, dim2)):
        shape.insert(dim, side)
    result = input.new_zeros(shape, layout=strided)
    result.diagonal(offset, dim1, dim2).copy_(input)
    return result


@declare("function, method, out")
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on its diagonal, or a copy of the diagonal of a matrix."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag needs a vector or a matrix, but got shape {list(input._shape)}")
    return diag_embed(input, diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone()


@declare("function, method, out")
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with all the elements, flattened, on a diagonal."""
    return diag_embed(input.flatten(), offset)


@declare("function, method, out")
def trace(input: Tensor) -> Tensor:
    """The sum of the diagonal of a matrix."""
    if input.ndim != 2:
        raise RuntimeError(f"trace needs a matrix, but got shape {list(input._shape)}")
    return autocast.float32(input)[0].diagonal().sum()


@declare("method")
def fill_diagonal_(self: Tensor, fill_value: Any, wrap: bool = False) -> Tensor:
    """Fill the places whose indices are all equal. With `wrap`, a tall matrix starts over."""
    if self.ndim < 2 or (self.ndim > 2 and len(set(self._shape)) > 1):
        raise RuntimeError(f"fill_diagonal_ needs a matrix or a cube, not {list(self._shape)}")
    side = min(self._shape)
    rows = arange(len(self) if wrap else side, device="cpu")
    rows = rows[rows % (side + 1) < side]
    self[(rows, *[rows % (side + 1)] * (self.ndim - 1))] = fill_value
    return self


@declare("function")
def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with these along its diagonal, and zeros elsewhere."""
    given = arguments.sequence("block_diag", "tensors", tensors, arguments.tensor)
    if any(block.ndim > 2 for block in given):
        raise RuntimeError(f"block_diag takes matrices, but got {[list(b.shape) for b in given]}")
    blocks = [block if block.ndim == 2 else block.reshape(1, block.numel()) for block in given]
    width, left, rows = sum(block.size(1) for block in blocks), 0, []
    for block in blocks:
        rows.append(block.new_zeros(len(block), width))
        rows[-1][:, left : left + block.size(1)] = block
        left += block.size(1)
    return cat(rows) if rows else empty(1, 0)
