"""For the derivatives of elementwise ops."""

from minitorch.core import layouts
from minitorch.core.dtypes import Number
from minitorch.core.modes import mode
from minitorch.core.requests import SKIP, Request, Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels.elementwise import Formula
from minitorch.ops.generated import functions as table
from minitorch.planning.op import Op
from minitorch.rules.pointwise import Typing

_SHARES = (lambda grad, alpha: grad, lambda grad, alpha: grad * alpha)
_ADD_BACKWARD = Op(
    "add_backward",
    "vn",
    formula=Formula(Typing("add_backward"), _SHARES, "add_backward", is_backward=True),
)


def scaled(grad: Tensor, factor: Number) -> Tensor:
    return grad if factor == 1 else grad * factor


def add_backward(grad: Tensor, alpha: Number, requests: Requests) -> tuple[Tensor | None, ...]:
    """The gradients of self + alpha * other. One that equals `grad` is not copied."""
    if (
        mode.grad_enabled
        or mode.transforms
        or grad.layout is not layouts.strided
        or grad.dtype.is_complex
    ):
        for_other = scaled(grad, alpha) if requests[1].wanted else None
        return grad if requests[0].wanted else None, for_other

    def is_passed_along(request: Request, factor: Number) -> bool:
        adds = request.target is not None and _kind(request.target) == _kind(grad)
        return request.wanted and factor == 1 and not adds

    passed = list(map(is_passed_along, requests, (1, alpha)))
    left = tuple([SKIP if skips else r for skips, r in zip(passed, requests, strict=True)])
    results = (None, None) if left == (SKIP, SKIP) else _ADD_BACKWARD.call(grad, alpha, left)
    return tuple([grad if skips else r for skips, r in zip(passed, results, strict=True)])


def _kind(tensor: Tensor) -> tuple[object, ...]:
    return tensor._shape, tensor.dtype, tensor.layout, tensor._is_blocked


def zeros_like(grad: Tensor) -> Tensor:
    return table._empty_like(grad, grad.dtype, None).zero_()
