"""For the derivatives of elementwise ops."""

from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def scaled(grad: Tensor, factor: Number) -> Tensor:
    return grad if factor == 1 else grad * factor


def zeros_like(grad: Tensor) -> Tensor:
    return table._empty_like(grad, grad.dtype, None).zero_()
