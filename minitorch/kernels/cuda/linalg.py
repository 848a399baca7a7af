"""Linear systems on cuSOLVER. What CuPy lacks is worked out on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minitorch.core import gpu, shapes
from minitorch.core.gpu import Array, cupy, cupyx
from minitorch.kernels.strided import solving

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def _through_host(kernel: Callable[..., Any], *args: Any) -> Any:
    with np.errstate(all="ignore"):
        results = kernel(*[gpu.download(arg) if gpu.is_array(arg) else arg for arg in args])
    if isinstance(results, tuple):
        return tuple([gpu.upload(np.asarray(result)) for result in results])
    return gpu.upload(np.asarray(results))


def on_host(*args: Any, op: Op) -> Any:
    return _through_host(op.kernel("Strided"), *args)


def _with_info(
    routine: Callable[..., Array],
    kernel: Callable[..., Any],
    operands: tuple[Array, ...],
    *rest: Any,
) -> tuple[Array, Array]:
    """CuPy does not say which matrix failed, or where. If one does, the host's `kernel` tells."""
    try:
        with cupyx.errstate(linalg="raise"):
            result = routine(*operands)
    except np.linalg.LinAlgError:
        return _through_host(kernel, *operands, *rest)
    return result, cupy.zeros(result.shape[:-2], np.int32)


def cholesky(self: Array, upper: bool, caller: str) -> tuple[Array, Array]:
    lower = cupy.moveaxis(self, -1, -2) if upper else self
    return _with_info(cupy.linalg.cholesky, solving.cholesky, (lower,), False, caller)


def inverse(self: Array, caller: str) -> tuple[Array, Array]:
    return _with_info(cupy.linalg.inv, solving.inverse, (self,), caller)


def solve(a: Array, b: Array, caller: str) -> tuple[Array, Array]:
    batch = shapes.broadcast("linalg.solve", a.shape[:-2], b.shape[:-2])  # which CuPy does not
    a, b = (cupy.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
    return _with_info(cupy.linalg.solve, solving.solve, (a, b), caller)


def solve_triangular(a: Array, b: Array, upper: bool, unit: bool, caller: str) -> Array:
    columns = cupy.arange(a.shape[-1])
    rows = columns[:, None]
    a = cupy.where(rows <= columns if upper else rows >= columns, a, 0)
    return solve(cupy.where(rows == columns, 1, a) if unit else a, b, caller)[0]
