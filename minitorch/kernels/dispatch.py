"""From a dispatch key to a kernel.

An op builds one route for each key that it meets, and keeps it. From the outside in, a route
handles the layout, then 16-bit floats, then tries the Blocked kernel, then the Strided one.
A call with a tensor on the GPU takes the route of `cuda/route.py` instead.
"""

import functools
import importlib
import inspect
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from minitorch.core import keys, trace
from minitorch.core.buffers import AllocationError
from minitorch.core.modes import mode
from minitorch.core.nested import as_tuple
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels.elementwise import Formula

# Takes the op's arguments and one request for each output. Returns a tensor or a tuple of them.
Route = Callable[[tuple[Any, ...], Requests], Any]

_SEQUENCES = (tuple, list)
_ops: "weakref.WeakValueDictionary[int, Op]" = weakref.WeakValueDictionary()


def key_of(values: Iterable[Any]) -> int:
    key = 0
    for value in values:
        if isinstance(value, Tensor):
            key |= value._key
    return key


def tensors_in(values: Any) -> Iterator[Tensor]:
    """The tensors among an op's arguments or results, those in lists included."""
    for value in values if type(values) in _SEQUENCES else (values,):
        if isinstance(value, Tensor):
            yield value
        elif type(value) in _SEQUENCES:
            yield from tensors_in(value)


def map_tensors(function: Callable[[Tensor], Any], values: Any) -> Any:
    if isinstance(values, Tensor):
        return function(values)
    if type(values) in _SEQUENCES:
        return tuple([map_tensors(function, value) for value in values])
    return values


class Op(dict[int, Route]):
    """One entry of the table at run time. `op[key]` is the route for that key."""

    def __init__(
        self,
        name: str,
        kernels: dict[str, str],
        *,
        formula: Formula | None = None,
        storage: dict[tuple[str, ...], str] | None = None,
        mutated: tuple[int, ...] = (),
        returns_view: bool = False,
        widens: bool = False,
        follows_memory_format: bool = False,
    ) -> None:
        self.name = name
        self.kernels = kernels
        self.formula = formula
        self.storage = storage or {}
        self.mutated = mutated
        self.returns_view = returns_view
        self.widens = widens
        self.follows_memory_format = follows_memory_format
        _ops[id(self)] = self

    def __missing__(self, key: int) -> Route:
        self[key] = route = self._build_route(key)
        return route

    def _build_route(self, key: int) -> Route:
        # These build on Op.
        from minitorch.kernels import widening
        from minitorch.kernels.opaque import fallback as opaque
        from minitorch.kernels.sparse import elementwise as sparse_formulas
        from minitorch.kernels.sparse import fallback as sparse
        from minitorch.kernels.strided import adapter

        if key & keys.CUDA:
            from minitorch.kernels.cuda import route

            return route.build(self, key)
        if key & keys.OPAQUE:
            return self.with_fallback("Opaque", opaque.through_strided(self))
        if key & keys.SPARSE and self.formula:
            on_rows = (
                sparse_formulas.backward if self.formula.is_backward else sparse_formulas.forward
            )
            preferred = self.traced("sparse", self.name, functools.partial(on_rows, self))
            return _first_that_accepts(preferred, sparse.through_dense(self))
        if key & keys.SPARSE:
            return self.with_fallback("Sparse", sparse.through_dense(self))
        if key & keys.HALF and self.widens:
            return widening.through_float32(self)
        if self.formula:
            return self.traced("blocked", self.name, self.formula.run)

        if "Strided" not in self.kernels:
            reference = unrecorded(self.composite)
        else:
            kernel = self.kernel("Strided")
            reference = self.as_route(kernel)
            if not hasattr(kernel, "on_tensors"):
                reference = adapter.on_arrays(self, reference)
            reference = self.traced("strided", getattr(kernel, "__name__", self.name), reference)
        is_float32 = key & ~keys.INTEGRAL == keys.FLOAT32
        if is_float32 or hasattr(self.kernel("Blocked"), "any_dtype"):
            return self.with_fallback("Blocked", reference)
        return reference

    def kernel(self, backend: str) -> Any:
        """The backend's kernel, imported on first use. None if it has none."""
        if backend not in self.kernels:
            return None
        module, _, name = self.kernels[backend].rpartition(".")
        return getattr(importlib.import_module(module), name)

    @functools.cached_property
    def composite(self) -> Route:
        """The op, made of other ops."""
        return self.as_route(self.kernel("Composite"))

    def with_fallback(self, backend: str, fallback: Route) -> Route:
        """The backend's kernel; `fallback` if there is none or it returns NotImplemented."""
        kernel = self.kernel(backend)
        if kernel is None:
            return fallback
        preferred = self.traced(backend.lower(), kernel.__name__, self.as_route(kernel))
        return _first_that_accepts(preferred, fallback)

    def as_route(self, kernel: Callable[..., Any]) -> Route:
        """A kernel gets the requests if it has that parameter, or the op itself after `*args`."""
        parameters = inspect.signature(kernel).parameters if inspect.isfunction(kernel) else {}
        if "op" in parameters and parameters["op"].kind is inspect.Parameter.KEYWORD_ONLY:
            return lambda args, requests: kernel(*args, op=self)
        if "requests" in parameters:
            return lambda args, requests: kernel(*args, requests=requests)
        return lambda args, requests: kernel(*args)

    def written(self, args: Any, stand_ins: Any) -> Iterator[tuple[Tensor, Tensor]]:
        """Each mutated argument for which a kernel has written to a stand-in, with that."""
        for position in self.mutated:
            pairs = zip(tensors_in(args[position]), tensors_in(stand_ins[position]), strict=True)
            yield from (pair for pair in pairs if pair[0] is not pair[1])

    def traced(self, backend: str, kernel: str, untraced: Route) -> Route:
        if not trace.listeners:
            return untraced

        def route(args: tuple[Any, ...], requests: Requests) -> Any:
            operands = list(tensors_in(args))
            formats = tuple(operand.format for operand in operands)
            event = trace.Event(self.name, backend, kernel, formats)
            with trace.timing(event):
                results = untraced(args, requests)
                if results is NotImplemented:
                    event.kernel = ""
                event.formats += tuple(result.format for result in tensors_in(results))
                event.shapes = tuple(operand._shape for operand in operands)
                event.request = "inplace" if self.mutated == (0,) else _served(requests, results)
            return results

        return route


def _first_that_accepts(preferred: Route, fallback: Route) -> Route:
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        try:
            result = preferred(args, requests)
        except MemoryError as error:
            raise AllocationError.of(error) from None
        return fallback(args, requests) if result is NotImplemented else result

    return route


def unrecorded(composite: Route) -> Route:
    """As a kernel, a composite leaves history and autocast to the op that it serves."""

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        before = mode.grad_enabled, mode.autocast
        mode.grad_enabled, mode.autocast = False, None
        try:
            return composite(args, requests)
        finally:
            mode.grad_enabled, mode.autocast = before

    return route


def _served(requests: Requests, results: Any) -> str:
    """What was done with each output: a kernel may pass over a target and write afresh."""
    kinds = [
        request.kind if request.target is None or request.target is output else "write"
        for request, output in zip(requests, as_tuple(results), strict=False)
    ]
    return ",".join(kinds) or "inplace"


def _forget_routes() -> None:
    for op in list(_ops.values()):
        op.clear()


trace.on_switch.append(_forget_routes)
