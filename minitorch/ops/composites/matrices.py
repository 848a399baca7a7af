"""Matrix products."""

import math

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def outer_sum(self: Tensor, other: Tensor, requests: Requests) -> Tensor:
    rows = math.prod(self._shape[:-1])
    left, right = (x if x.ndim == 2 else x.reshape(rows, x._shape[-1]) for x in (self, other))
    return table._mm(left.transpose(0, 1), right, requests)
