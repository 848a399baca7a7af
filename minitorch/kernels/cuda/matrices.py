"""Products on cuBLAS."""

import math

from minitorch.core.gpu import Array
from minitorch.kernels.strided import matrices


def matmul(self: Array, mat2: Array) -> Array:
    """Against one matrix, a stack is one product of all its rows. CuPy would make one for each."""
    if mat2.ndim != 2:
        return matrices.matmul(self, mat2)
    rows = self.reshape(math.prod(self.shape[:-1]), self.shape[-1])
    return matrices.matmul(rows, mat2).reshape(*self.shape[:-1], mat2.shape[1])


def linear(input: Array, weight: Array, bias: Array | None) -> Array:
    result = matmul(input, weight.T)
    if bias is not None:
        result += bias
    return result
