"""Powers of matrices, and products of many."""

import itertools
from collections.abc import Sequence

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import eye
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.matrix_arguments import require_shape
from minitorch.ops.precision import require_inexact
from minitorch.ops.solving import inverse

__all__ = ["chain_matmul", "matrix_exp", "matrix_power"]


@declare("function, method, out")
def matrix_exp(input: Tensor) -> Tensor:
    """The sum of matrix_power(A, k) / k! over k = 0, 1, ..., for each matrix of (*, n, n)."""
    require_shape("matrix_exp", input)
    require_inexact("matrix_exp", input)
    return table._matrix_exp(input)


@declare("function, method, out")
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of each square matrix, or of its inverse if `n` is negative."""
    require_shape("matrix_power", input)
    if (n := arguments.integer("matrix_power", "n", n)) == 0:
        identity = eye(input._shape[-1], dtype=input.dtype, device=input.device)
        return input.clone().copy_(identity)  # which gives the input a gradient of zeros
    result = base = inverse(input) if n < 0 else input
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result.clone() if n == 1 else result


def _cheapest_product(matrices: Sequence[Tensor]) -> Tensor:
    sizes = [matrices[0]._shape[0], *(matrix._shape[1] for matrix in matrices)]
    # For each run of the matrices: the fewest multiplications, and where to cut it for that.
    best = {(start, start + 1): (0, 0) for start in range(len(matrices))}
    for length in range(2, len(matrices) + 1):
        for start, end in enumerate(range(length, len(matrices) + 1)):
            best[start, end] = min(
                (
                    best[start, cut][0]
                    + best[cut, end][0]
                    + sizes[start] * sizes[cut] * sizes[end],
                    cut,
                )
                for cut in range(start + 1, end)
            )

    def product(start: int, end: int) -> Tensor:
        cut = best[start, end][1]
        return product(start, cut) @ product(cut, end) if cut else matrices[start]

    return product(0, len(matrices))


@declare("function, out")
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of two or more matrices, in the cheapest order. The ends may be vectors."""
    op = "linalg.multi_dot"
    given = arguments.sequence(op, "tensors", tensors, arguments.tensor)
    if len(given) < 2:
        raise RuntimeError(f"{op} needs at least 2 tensors, but got {len(given)}")
    first, *middle, last = given
    matrices = [
        first.unsqueeze(0) if first.ndim == 1 else first,
        *middle,
        last.unsqueeze(1) if last.ndim == 1 else last,
    ]
    if any(x.ndim != 2 for x in matrices) or any(
        a._shape[1] != b._shape[0] for a, b in itertools.pairwise(matrices)
    ):
        raise RuntimeError(f"{op}: shapes {[list(x._shape) for x in given]} cannot be multiplied")
    return _cheapest_product(matrices).reshape(first._shape[:-1] + last._shape[1:])


@declare("function, out")
def chain_matmul(*matrices: Tensor) -> Tensor:
    """`linalg.multi_dot` of one or more matrices."""
    return matrices[0].clone() if len(matrices) == 1 else multi_dot(matrices)
