"""Strided tensors on the memory of opaque ones, and back."""

from minitorch.core import keys
from minitorch.core.layouts import opaque, strided
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor, from_blocked, from_storage
from minitorch.kernels import copying


def lend(tensor: Tensor) -> Tensor:
    """A strided tensor on the same buffer. Looking at it leaves the lender's format alone."""
    if not tensor._key & keys.OPAQUE:
        return tensor
    loan = tensor._alias()._set_layout(strided)
    blocked = tensor._blocked()
    return from_storage(loan._spec, Storage(blocked)) if blocked else loan


def as_opaque(result: Tensor) -> Tensor:
    """Take over a new strided tensor. An opaque tensor is blocked or contiguous."""
    if result.is_sparse:
        return result
    if blocked := result._blocked():
        blocked.order = None
        result = from_blocked(blocked)
    elif not result.is_contiguous():
        result = copying.converted(result, result.dtype, None)
    return result._set_layout(opaque)
