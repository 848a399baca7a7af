"""16-bit floats widen, take the float32 kernel, and round once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.core import dtypes, keys
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests, without_targets
from minitorch.core.shapes import Order
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.protocol import Route

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def through_float32(
    op: Op,
    converted: Callable[[Tensor, dtypes.dtype, Order], Tensor] = copying.converted,
    assign: Callable[[Tensor, Tensor], None] = copying.assign,
) -> Route:
    def widened(tensor: Tensor) -> Tensor:
        is_narrow = tensor._key & keys.HALF
        return converted(tensor, dtypes.float32, tensor._order()) if is_narrow else tensor

    def rounded(result: Tensor | None, dtype: dtypes.dtype) -> Tensor | None:
        if result is None or result.dtype is not dtypes.float32 or not dtype.key & keys.HALF:
            return result
        return converted(result, dtype, result._order())

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        # The first floating-point operand decides: float32 statistics do not widen a result.
        narrow = next(t.dtype for t in tensors_in(args) if t.dtype.is_floating_point)
        wide = map_tensors(widened, args)
        results = op.compute(*wide, without_targets(requests))
        for target, written in op.written(args, wide):
            assign(target, written)
        if any(isinstance(argument, dtypes.dtype) for argument in args):
            return results  # the caller chose
        # Further results are statistics for backward, or gradients that the engine will cast.
        if isinstance(results, tuple):
            return rounded(results[0], narrow), *results[1:]
        return rounded(results, narrow)

    return route
