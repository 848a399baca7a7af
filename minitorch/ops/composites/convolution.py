"""A convolution's three gradients, one pass at a time."""

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Window
from minitorch.ops.derivatives.reducing import channel_sums
from minitorch.ops.generated import functions as table


def backward(
    grad: Tensor, input: Tensor, weight: Tensor, window: Window, groups: int, requests: Requests
) -> tuple[Tensor | None, ...]:
    for_input, for_weight, for_bias = (request.wanted for request in requests)
    return (
        table._convolution_transpose(grad, weight, None, window, groups) if for_input else None,
        table._convolution_weight(grad, input, window, groups) if for_weight else None,
        channel_sums(grad) if for_bias else None,
    )
