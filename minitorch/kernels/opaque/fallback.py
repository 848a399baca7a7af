"""Runs any op on opaque tensors, by lending their memory to strided ones."""

from typing import Any

from minitorch.core import buffers, keys
from minitorch.core.layouts import opaque, strided
from minitorch.core.requests import Request, Requests
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.dispatch import Op, Route, key_of, map_tensors, tensors_in


def lend(tensor: Tensor) -> Tensor:
    """A strided tensor on the same buffer. Looking at it leaves the lender's format alone."""
    if not tensor._key & keys.OPAQUE:
        return tensor
    loan = tensor._alias()._set_layout(strided)
    if blocked := tensor._blocked():
        loan._storage = Storage(blocked)
    return loan


def as_opaque(result: Tensor) -> Tensor:
    """Take over a new strided tensor. An opaque tensor is blocked or contiguous."""
    if result.is_sparse:
        return result
    if blocked := result._blocked():
        blocked.order = None
    elif not result.is_contiguous():
        result = copying.converted(result, result.dtype, None)
    return result._set_layout(opaque)


def through_strided(op: Op) -> Route:
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        loans: dict[int, Tensor] = {}

        def borrow(tensor: Tensor) -> Tensor:
            return loans.setdefault(id(tensor), lend(tensor))

        def take_back(result: Tensor) -> Tensor:
            for target in targets:
                if result is borrow(target):
                    _write_back(target, result)
                    return target
            if op.returns_view:  # what would be a view is a copy
                result = copying.converted(result, result.dtype, None)
            return as_opaque(result)

        targets = [request.target for request in requests if request.target is not None]
        lent = map_tensors(borrow, args)
        lent_requests = tuple([Request(r.kind, map_tensors(borrow, r.target)) for r in requests])
        results = op[key_of(tensors_in(lent))](lent, lent_requests)
        for lender, loan in op.written(args, lent):
            _write_back(lender, loan)
        return results if op.mutated[:1] == (0,) else map_tensors(take_back, results)

    return route


def _write_back(lender: Tensor, loan: Tensor) -> None:
    """A kernel that needed plain memory has written to a reordered copy."""
    blocked = lender._blocked()
    if blocked and not loan._blocked():
        copying.copy_array(blocked.writable(), buffers.to_blocked(loan._look()).array)
