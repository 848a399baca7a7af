"""Which kernel in Python serves a call that no native step does.

From the outside in, a route handles the layout, then 16-bit floats, then tries the Blocked kernel,
then the Strided one. A call with a tensor on the GPU takes the route of cuda.py instead.
"""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from minitorch.core import keys, trace
from minitorch.core.nested import tensors_in
from minitorch.core.requests import Requests
from minitorch.core.tensor import make_plain
from minitorch.kernels.protocol import Route
from minitorch.kernels.sparse import elementwise as sparse_formulas
from minitorch.kernels.strided import formulas
from minitorch.planning import arrays, compressed, opaque, sparse, widening
from minitorch.planning.routing import (
    as_route,
    first_that_accepts,
    traced,
    unrecorded,
    with_fallback,
)

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def find(op: Op, key: int) -> Route:
    return _build(op, key, bool(trace.listeners))


def takes_blocked(op: Op, key: int) -> bool:
    """Whether the op has a Blocked kernel in Python for these dtypes."""
    if "Blocked" not in op.kernels or op.drafter("Blocked"):
        return False
    is_float32 = key & ~keys.INTEGRAL == keys.FLOAT32
    return is_float32 or hasattr(op.kernel("Blocked"), "any_dtype")


def widens_for_blocked(op: Op, key: int) -> bool:
    """Whether blocked 16-bit floats take that kernel too: two casts cost less than two reorders."""
    return bool(key & keys.HALF) and op.widens and "Blocked" in op.kernels


@functools.cache
def _build(op: Op, key: int, is_traced: bool) -> Route:
    if key & keys.COMPRESSED:
        return compressed.through_coo(op)
    if key & keys.NUMPY_ONLY and not key & keys.OPAQUE:
        return _on_numpy(op, key)
    if key & keys.CUDA:  # whose kernels take long to import
        return importlib.import_module("minitorch.planning.cuda").build(op, key)
    if key & keys.OPAQUE:
        return with_fallback(op, "Opaque", opaque.through_strided(op))
    if key & keys.SPARSE and op.formula:
        on_rows = sparse_formulas.backward if op.formula.is_backward else sparse_formulas.forward
        preferred = traced(op, "sparse", op.name, functools.partial(on_rows, op))
        return first_that_accepts(preferred, sparse.through_dense(op))
    if key & keys.SPARSE:
        return with_fallback(op, "Sparse", sparse.through_dense(op))
    if key & keys.HALF and op.widens:
        widened = widening.through_float32(op)
        return with_fallback(op, "Blocked", widened) if takes_blocked(op, key) else widened
    if op.formula:
        return traced(op, "blocked", op.name, op.formula.run)
    return (
        with_fallback(op, "Blocked", _reference(op)) if takes_blocked(op, key) else _reference(op)
    )


def _on_numpy(op: Op, key: int) -> Route:
    """For the dtypes that only NumPy knows. Blocked operands become plain, and so the results."""
    kind = "complex numbers" if key & keys.COMPLEX else "uint16, uint32 and uint64"
    if key & keys.CUDA:
        raise NotImplementedError(f"{op.name}: {kind} exist only on the CPU. Call cpu() first.")
    if key & keys.SPARSE:
        return sparse.through_dense(op)
    if op.formula:
        return traced(op, "strided", op.name, functools.partial(formulas.evaluate, op.formula))
    if not op.kernels.keys() & {"Strided", "Composite"}:
        raise NotImplementedError(f"{op.name} is not implemented for {kind}")
    kernel = _reference(op)

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        for tensor in tensors_in(args):
            if tensor._is_blocked:
                make_plain(tensor)
        return kernel(args, requests)

    return route


def _reference(op: Op) -> Route:
    if "Strided" not in op.kernels:
        return unrecorded(op)
    kernel = op.kernel("Strided")
    route = as_route(op, kernel)
    if not hasattr(kernel, "on_tensors"):
        route = arrays.on_arrays(op, route)
    return traced(op, "strided", getattr(kernel, "__name__", op.name), route)
