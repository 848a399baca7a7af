"""Runs any op on CSR and CSC matrices, by lending their entries to COO tensors.

All three store the same `Coo`. A compressed layout promises that it is grouped by row or column.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minitorch.core import layouts
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests, without_targets
from minitorch.core.tensor import Tensor
from minitorch.kernels.protocol import Route
from minitorch.kernels.sparse import coo

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def _lent(tensor: Tensor) -> Tensor:
    is_compressed = tensor.layout.compressed_dim is not None
    return tensor._alias()._set_layout(layouts.sparse_coo) if is_compressed else tensor


def _compressed(matrix: Tensor, layout: layouts.layout) -> Tensor:
    indices = coo.parts(matrix).indices
    if len(indices) == 2:
        lines = indices[layout.compressed_dim]
        if (lines[1:] >= lines[:-1]).all():
            return matrix._set_layout(layout)
    return matrix.to_sparse(layout=layout)


def through_coo(op: Op) -> Route:
    """A result that is a sparse matrix takes the layout of the first sparse operand."""

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        targets = [request.target for request in requests if request.target is not None]
        if any(target.layout.is_sparse for target in targets):
            requests = without_targets(requests)
        layout = next(x.layout for x in tensors_in((args, targets)) if x.layout.is_sparse)
        if op.name == "transpose" and args[1] + args[2] == 1:  # its rows become columns
            layout = layouts.COMPRESSED[layout is layouts.sparse_csr]

        def taken_back(result: Tensor) -> Tensor:
            is_matrix = result.is_sparse and len(coo.parts(result).indices) == 2
            is_wanted = is_matrix and layout in layouts.COMPRESSED
            return _compressed(result, layout) if is_wanted else result

        lent = map_tensors(_lent, args)
        results = op.compute(*lent, requests)
        for lender, loan in op.written(args, lent):
            lender._storage.hold(coo.parts(_compressed(loan, lender.layout)))
        return results if op.mutated[:1] == (0,) else map_tensors(taken_back, results)

    return route
