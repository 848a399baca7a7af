"""Reading and adding to the rows of a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.tensor import Tensor
from minitorch.kernels.blocked import operands


def row_numbers(indices: Tensor) -> np.ndarray:
    return np.ascontiguousarray(indices._look(), np.int64).reshape(-1)


def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int | None, scale: bool, sparse: bool
) -> Any:
    if not weight.is_contiguous():
        return NotImplemented
    rows, width = row_numbers(indices), weight._shape[1]
    result, values = operands.new_plain((*indices._shape, width))
    _native.rows.gather(weight._look(), rows, values.reshape(len(rows), width))
    return result


def index_put_(
    self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool
) -> Any:
    index = indices[0] if len(indices) == 1 else None
    if not accumulate or index is None or not self.is_contiguous():
        return NotImplemented
    table, rows = self._look(), row_numbers(index)
    whole_rows = values._shape == index._shape + self._shape[1:]
    if not whole_rows or rows.min(initial=0) < 0 or np.may_share_memory(table, values._look()):
        return NotImplemented
    width = math.prod(self._shape[1:])
    addends = operands.contiguous(values).reshape(len(rows), width)
    return _native.rows.scatter_add(table.reshape(len(table), width), rows, addends, 1.0)
