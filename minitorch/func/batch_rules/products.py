"""Matrix products and factorisations. Samples that share a matrix become rows of one product."""

import math
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.func.batch_rules.call import BatchedCall, rule
from minitorch.ops.contraction import einsum
from minitorch.ops.generated import functions as table


def _rows(call: BatchedCall, x: Tensor) -> Tensor:
    """(samples, rows, columns)."""
    return call.full(x).reshape(call.size, math.prod(x._shape[:-1]), x._shape[-1])


@rule("mm")
def _product(call: BatchedCall, self: Tensor, mat2: Tensor) -> Tensor:
    if mat2.ndim > 2:
        return table._mm(call.full(self), call.full(mat2))
    if not call.varies(mat2):
        return table._mm(call.full(self), mat2)
    if not call.varies(self) and self.ndim == 2 and mat2._shape[1] == 1:
        return table._mm(call.full(mat2).squeeze(2), self.mT)
    return table._mm(_rows(call, self), call.full(mat2))


@rule("outer_sum")
def _outer_sum(call: BatchedCall, self: Tensor, other: Tensor) -> Tensor:
    left, right = _rows(call, self).mT, _rows(call, other)
    return left * right if right._shape[1] == 1 else table._mm(left, right)


@rule("linear")
def _linear(call: BatchedCall, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not call.varies(weight, bias):
        return call(call.full(input), weight, bias)
    product = table._mm(_rows(call, input), call.full(weight).mT)
    return product if bias is None else product + call.aligned(bias, 2)


@rule("bilinear")
def _bilinear(call: BatchedCall, left: Tensor, right: Tensor, weight: Tensor) -> Tensor:
    if not call.varies(weight):
        return call(call.folded(left), call.folded(right), weight)
    return einsum("sni,soij,snj->sno", *map(call.full, (left, weight, right)))


@rule("triple_outer_sum")
def _triple_outer_sum(call: BatchedCall, *operands: Tensor) -> Tensor:
    return einsum("sni,snj,snk->sijk", *map(call.full, operands))


def of_matrices(call: BatchedCall, *args: Any) -> Any:
    """These take batches of their own, which broadcast."""
    rank = max([x.ndim for x in args if isinstance(x, Tensor)])
    return call(*[call.aligned(x, rank) for x in args])
