"""Products on cuBLAS, and factorisations on cuSOLVER."""

import math

from minitorch.core import shapes
from minitorch.core.gpu import Array, cupy, cupyx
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


# Unless it is told to raise, CuPy returns NaN for a matrix that cannot be factorised.
def solve(a: Array, b: Array) -> Array:
    batch = shapes.broadcast("linalg.solve", a.shape[:-2], b.shape[:-2])  # which CuPy does not
    a, b = (cupy.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
    with cupyx.errstate(linalg="raise"):
        return matrices.solve(a, b)


def inverse(self: Array) -> Array:
    with cupyx.errstate(linalg="raise"):
        return matrices.inverse(self)


def cholesky(self: Array) -> Array:
    with cupyx.errstate(linalg="raise"):
        return matrices.cholesky(self)
