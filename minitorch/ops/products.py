"""Matrix products."""

import math

from minitorch.core import dtypes, keys, shapes
from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments, writing
from minitorch.ops.binding import operator, reflected
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = [
    "addbmm", "addmm", "addmv", "addr", "baddbmm", "bmm", "cross", "dot", "inner",
    "kron", "matmul", "mm", "mv", "outer",
]  # fmt: skip


def _require_ranks(op: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    given = (arguments.tensor(op, "input", a).ndim, arguments.tensor(op, "other", b).ndim)
    if given != ranks:
        raise RuntimeError(
            f"{op}: expected a {ranks[0]}-D and a {ranks[1]}-D tensor, but got shapes "
            f"{list(a.shape)} and {list(b.shape)}. matmul takes any ranks."
        )


@declare("function, method")
def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    _require_ranks("mm", input, mat2, (2, 2))
    return writing.store("mm", table._mm(input, mat2), out)


@declare("function, method")
def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two equally long batches of matrices."""
    _require_ranks("bmm", input, mat2, (3, 3))
    if input._shape[0] != mat2._shape[0]:
        raise RuntimeError(f"bmm: the batches of {list(input.shape)} and {list(mat2.shape)} differ")
    return writing.store("bmm", table._mm(input, mat2), out)


@declare("function, method")
@autocast.exempt
def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    _require_ranks("mv", input, vec, (2, 1))
    return matmul(input, vec, out=out)


@declare("function, method")
@autocast.exempt
def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inner product of two vectors."""
    _require_ranks("dot", input, tensor, (1, 1))
    return matmul(input, tensor, out=out)


def _repeats_much(a: Tensor, b: Tensor, batch: shapes.Shape) -> bool:
    """Whether a broadcast operand, and so its gradient, would outweigh all that is stored."""
    (rows, depth), (height, columns), count = a._shape[-2:], b._shape[-2:], math.prod(batch)
    stored = a._spec.numel + b._spec.numel + count * rows * columns
    is_dense = not (a._spec.key | b._spec.key) & keys.SPARSE
    return is_dense and depth == height and count * depth * (rows + columns) > 2 * stored + 4096


def _folded(a: Tensor, b: Tensor, batch: shapes.Shape) -> Tensor:
    """The product, with the dimensions that only one operand has among its rows or columns."""
    rank = len(batch)
    a, b = (x.reshape((1,) * (rank + 2 - x.ndim) + x._shape) for x in (a, b))
    shared = [dim for dim in range(rank) if a._shape[dim] == b._shape[dim]]
    of_a = [dim for dim in range(rank) if dim not in shared and b._shape[dim] == 1]
    of_b = [dim for dim in range(rank) if dim not in shared and a._shape[dim] == 1]
    common = [batch[dim] for dim in shared]
    rows = [batch[dim] for dim in of_a] + [a._shape[-2]]
    columns = [batch[dim] for dim in of_b] + [b._shape[-1]]
    order, depth = shared + of_a + of_b, a._shape[-1]
    left = a.permute(*order, -2, -1).reshape(*common, math.prod(rows), depth)
    right = b.permute(*order, -1, -2).reshape(*common, math.prod(columns), depth)
    product = table._mm(left, right.mT).reshape(common + rows + columns)
    dims = [*shared, *of_a, rank, *of_b, rank + 1]
    return product.permute([dims.index(dim) for dim in range(rank + 2)]).contiguous()


@declare("function, method")
def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, broadcast over leading dimensions. A vector is a row or a column."""
    a, b = arguments.tensor("matmul", "input", input), arguments.tensor("matmul", "other", other)
    if not a._shape or not b._shape:
        raise RuntimeError("matmul: both arguments need to be at least 1D. For a scalar, use *.")
    if b.ndim == 1:
        result = matmul(a, b.unsqueeze(1)).squeeze(-1)
    elif b.ndim == 2 or (a.ndim > 1 and a._shape[:-2] == b._shape[:-2]):
        result = table._mm(a, b)
    elif a.ndim == 1:
        result = matmul(a.unsqueeze(0), b).squeeze(-2)
    else:
        batch = shapes.broadcast("matmul", a._shape[:-2], b._shape[:-2])
        if _repeats_much(a, b, batch):
            result = _folded(a, b, batch)
        else:
            result = table._mm(a.expand(batch + a._shape[-2:]), b.expand(batch + b._shape[-2:]))
    return writing.store("matmul", result, out)


@declare("method")
def __matmul__(self: Tensor, other: Tensor) -> Tensor:
    """`matmul`, as an operator."""
    return matmul(self, other) if isinstance(other, Tensor) else operator(matmul)(self, other)


@declare("method")
def __rmatmul__(self: Tensor, other: Tensor) -> Tensor:
    """`matmul`, as an operator with the tensor on its right."""
    return reflected(matmul)(self, other)


def _unless_ignored(term: Tensor, factor: Number) -> Tensor:
    """A factor of 0 drops its term, even NaN in it."""
    return term.masked_fill(term.new_ones(()).bool(), 0) if factor == 0 else term


def added(op: str, input: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    """beta * input + alpha * product"""
    (input,) = autocast.lower(input)
    if input.dtype is not product.dtype or not shapes.expands_to(input._shape, product._shape):
        raise RuntimeError(
            f"{op}: cannot add {input.dtype} {list(input.shape)} to a product of {product.dtype} "
            f"{list(product.shape)}"
        )
    if not product.dtype.is_inexact:
        beta, alpha = int(beta), int(alpha)
    input, product = _unless_ignored(input, beta), _unless_ignored(product, alpha)
    return table.add(input if beta == 1 else input * beta, product, alpha=alpha)


@declare("function, method, inplace")
def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2)"""
    return writing.store("addmm", added("addmm", input, mm(mat1, mat2), beta, alpha), out)


@declare("function, method, inplace")
def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """beta * input + alpha * bmm(batch1, batch2)"""
    return writing.store("baddbmm", added("baddbmm", input, bmm(batch1, batch2), beta, alpha), out)


@declare("function, method, inplace, out")
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """beta * input + alpha * the sum of the products of two batches of matrices"""
    _require_ranks("addbmm", batch1, batch2, (3, 3))
    if batch1._shape[::2] != batch2._shape[:2]:
        raise RuntimeError(f"addbmm: cannot multiply {list(batch1.shape)} by {list(batch2.shape)}")
    product = mm(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1))
    return added("addbmm", input, product, beta, alpha)


@declare("function, method, inplace, out")
@autocast.exempt
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """beta * input + alpha * outer(vec1, vec2)"""
    product = outer(vec1, vec2)
    dtype = dtypes.promote_types(input.dtype, product.dtype)
    if dtype.category <= dtypes.INTEGER and float in (type(beta), type(alpha)):
        raise RuntimeError(f"addr: {dtype} tensors cannot take beta={beta} and alpha={alpha}")
    return added("addr", input.to(dtype), product.to(dtype), beta, alpha).to(dtype)


@declare("function, method, inplace, out")
@autocast.exempt
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """beta * input + alpha * (mat @ vec)"""
    return added("addmv", input, mv(mat, vec), beta, alpha)


@declare("function, method, out")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of each element of one vector times each of the other."""
    _require_ranks("outer", input, vec2, (1, 1))
    return input.unsqueeze(1) * vec2


@declare("function, method, out")
def inner(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of each row of `input` with each row of `other`."""
    if not input._shape or not other._shape:
        return input * other
    rows = other.reshape(math.prod(other._shape[:-1]), other._shape[-1])
    return matmul(input, rows.T).reshape(input._shape[:-1] + other._shape[:-1])


@declare("function, method, out")
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block of `other`, scaled, for each element of `input`."""
    rank = max(input.ndim, other.ndim)
    outside, inside = ((1,) * (rank - x.ndim) + x._shape for x in (input, other))
    scales = input.reshape([n for size in outside for n in (size, 1)])
    block = other.reshape([n for size in inside for n in (1, size)])
    return (scales * block).reshape([a * b for a, b in zip(outside, inside, strict=True)])


@declare("function, method, out")
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of 3-vectors along `dim`, by default the first dimension of size 3."""
    if dim is None:
        dim = input._shape.index(3) if 3 in input._shape else 0
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(f"cross: {input.shape} and {other.shape} need size 3 in dimension {dim}")
    return (input * other.roll(-1, dim) - input.roll(-1, dim) * other).roll(-1, dim)


@declare("function")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias

    Input (..., I), weight (O, I) and bias (O,) give (..., O).
    """
    arguments.tensor("linear", "input", input)
    if len(arguments.tensor("linear", "weight", weight)._shape) == 1:
        product = matmul(input, weight)
    elif bias is None or arguments.tensor("linear", "bias", bias)._shape == weight._shape[:1]:
        return table._linear(input, weight, bias)
    else:
        product = table._linear(input, weight, None)
    return product if bias is None else added("linear", bias, product, 1, 1)
