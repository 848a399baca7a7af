"""PyTorch's type promotion."""

from minitorch.core.dtypes import Number, dtype, of_number, promote_types
from minitorch.core.tensor import Tensor


def result_type(*operands: Tensor | Number) -> dtype:
    """The dtype of arithmetic on these operands.

    Tensors with dimensions outrank 0-d tensors, which outrank Python numbers. A lower rank has a
    say only if its category (bool, integer, float) is higher.
    """
    ranks: list[dtype | None] = [None, None, None]
    for operand in operands:
        if isinstance(operand, Tensor):
            rank, kind = (0 if operand._shape else 1), operand.dtype
        else:
            rank, kind = 2, of_number(operand)
        ranks[rank] = promote_types(ranks[rank] or kind, kind)
    return max(filter(None, ranks), key=lambda kind: kind.category)
