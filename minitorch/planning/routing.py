"""A route is a kernel in Python, ready to be called. These make one, and wrap one in another."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import gate, trace
from minitorch.core.buffers import AllocationError
from minitorch.core.nested import as_tuple, tensors_in
from minitorch.core.requests import Requests
from minitorch.kernels.protocol import Route

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def as_route(op: Op, kernel: Callable[..., Any]) -> Route:
    """A kernel gets the requests if it has that parameter, or the op itself after `*args`."""
    parameters = inspect.signature(kernel).parameters if inspect.isfunction(kernel) else {}
    if "op" in parameters and parameters["op"].kind is inspect.Parameter.KEYWORD_ONLY:
        return lambda args, requests: kernel(*args, op=op)
    if "requests" in parameters:
        return lambda args, requests: kernel(*args, requests=requests)
    return lambda args, requests: kernel(*args)


@functools.cache
def composite(op: Op, backend: str = "Composite") -> Route:
    """The op, made of other ops that record their own history."""
    return gate.replayed(as_route(op, op.kernel(backend)), is_pure=op.is_built_in)


def unrecorded(op: Op) -> Route:
    """As a kernel, a composite leaves history and autocast to the op that it serves."""
    return ModeChange(grad_enabled=False, autocast=None)(composite(op))


def with_fallback(op: Op, backend: str, fallback: Route) -> Route:
    """The backend's kernel; `fallback` if there is none or it returns NotImplemented."""
    kernel = op.kernel(backend)
    if kernel is None:
        return fallback
    preferred = traced(op, backend.lower(), kernel.__name__, as_route(op, kernel))
    return first_that_accepts(preferred, fallback)


def first_that_accepts(preferred: Route, fallback: Route) -> Route:
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        try:
            result = preferred(args, requests)
        except MemoryError as error:
            raise AllocationError.of(error) from None
        return fallback(args, requests) if result is NotImplemented else result

    return route


def traced(op: Op, backend: str, kernel: str, untraced: Route) -> Route:
    if not trace.listeners:
        return untraced

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        operands = list(tensors_in(args))
        formats = tuple(operand.format for operand in operands)
        event = trace.Event(op.name, backend, kernel, formats)
        with trace.timing(event):
            results = untraced(args, requests)
            if results is NotImplemented:
                event.kernel = ""
            event.formats += tuple(result.format for result in tensors_in(results))
            event.shapes = tuple(operand._shape for operand in operands)
            event.result_shapes = tuple(result._shape for result in tensors_in(results))
            event.request = "inplace" if op.mutated == (0,) else _served(requests, results)
        return results

    return route


def _served(requests: Requests, results: Any) -> str:
    """What was done with each output: a kernel may pass over a target and write afresh."""
    kinds = [
        request.kind if request.target is None or request.target is output else "write"
        for request, output in zip(requests, as_tuple(results), strict=False)
    ]
    return ",".join(kinds) or "inplace"
