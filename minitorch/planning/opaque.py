"""Runs any op on opaque tensors, by lending their memory to strided ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minitorch.core import buffers
from minitorch.core.nested import map_tensors
from minitorch.core.requests import Request, Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.opaque.loans import as_opaque, lend
from minitorch.kernels.protocol import Route

if TYPE_CHECKING:
    from minitorch.planning.op import Op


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
        results = op.compute(*lent, lent_requests)
        for lender, loan in op.written(args, lent):
            _write_back(lender, loan)
        return results if op.mutated[:1] == (0,) else map_tensors(take_back, results)

    return route


def _write_back(lender: Tensor, loan: Tensor) -> None:
    """A kernel that needed plain memory has written to a reordered copy."""
    blocked = lender._blocked()
    if blocked and not loan._blocked():
        copying.copy_array(blocked.writable(), buffers.to_blocked(loan._plain_array()).array)
