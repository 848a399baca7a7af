"""The product of a mixture of experts: each group of rows meets its own matrix."""

import itertools

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare

__all__ = ["grouped_mm"]


@declare("function", pure=False)
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: dtypes.dtype | None = None,
) -> Tensor:
    """One matrix product for each of G groups.

    A 3-d operand holds a matrix for each group. A 2-d one is cut where `offs` says that each group
    ends: (M, K) by rows against (G, K, N), or (K, N) by columns against (G, M, K). The result is
    (M, N), with zeros past the last group. Two 2-d operands are cut along K, and give (G, M, N).
    """
    ranks = mat_a.ndim, mat_b.ndim
    if not set(ranks) <= {2, 3} or (offs is None) != (ranks == (3, 3)):
        raise RuntimeError(
            "grouped_mm: expected 2-d or 3-d operands, and offs exactly if one is 2-d, but got "
            f"{mat_a.shape} and {mat_b.shape} with offs={offs}"
        )
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise RuntimeError("grouped_mm: bias and out_dtype are not supported")
    if offs is None:
        return ops.bmm(mat_a, mat_b)
    if ranks == (2, 2):
        (*lefts, _), (*rights, _) = _cut(mat_a, 1, offs), _cut(mat_b, 0, offs)
        return ops.stack(_products(lefts, rights))
    if ranks == (2, 3):
        *lefts, rest = _cut(mat_a, 0, offs)
        unused = rest.new_zeros(len(rest), mat_b.shape[2])
        return ops.cat([*_products(lefts, list(mat_b.unbind())), unused])
    *rights, rest = _cut(mat_b, 1, offs)
    unused = rest.new_zeros(mat_a.shape[1], rest.shape[1])
    return ops.cat([*_products(list(mat_a.unbind()), rights), unused], 1)


def _cut(matrix: Tensor, dim: int, offs: Tensor) -> tuple[Tensor, ...]:
    """The groups, and then what is left over."""
    ends = offs.tolist()
    if offs.ndim != 1 or ends != sorted(ends) or not all(0 <= e <= matrix.shape[dim] for e in ends):
        raise RuntimeError(f"grouped_mm: offs must rise from 0 to {matrix.shape[dim]}, got {ends}")
    edges = itertools.pairwise([0, *ends, matrix.shape[dim]])
    return matrix.split([end - start for start, end in edges], dim)


def _products(lefts: list[Tensor], rights: list[Tensor]) -> list[Tensor]:
    if len(lefts) != len(rights):
        raise RuntimeError(f"grouped_mm: the operands have {len(lefts)} and {len(rights)} groups")
    return list(map(ops.mm, lefts, rights))
