"""Standing in for ops: by a class's `__torch_function__`, or for all calls by a mode."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from minitorch.codegen import catalog
from minitorch.core import torch_function
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor

__all__ = [
    "TorchFunctionMode", "get_default_nowrap_functions", "get_overridable_functions",
    "handle_torch_function", "has_torch_function", "has_torch_function_unary",
    "has_torch_function_variadic", "is_tensor_like", "is_tensor_method_or_property",
    "resolve_name", "wrap_torch_function",
]  # fmt: skip


class TorchFunctionMode:
    """Inside its `with` block, this thread's calls of ops go to its `__torch_function__`.

    While that runs the mode is off, so it can call `func(*args, **kwargs)` to go on.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")

    def __enter__(self) -> Self:
        mode.function_modes = (*(mode.function_modes or ()), self)
        return self

    def __exit__(self, *exception: object) -> None:
        mode.function_modes = (mode.function_modes or ())[:-1] or None


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that passes every call on."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **kwargs or {})


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether a mode, or the class of one of these, wants to handle calls with them."""
    return bool(mode.function_modes or torch_function.handlers_among(relevant_args))


def has_torch_function_unary(arg: Any) -> bool:
    """`has_torch_function`, for one argument."""
    return has_torch_function((arg,))


def has_torch_function_variadic(*args: Any) -> bool:
    """`has_torch_function`, for arguments that are written out."""
    return has_torch_function(args)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Offer a call of your own function to the mode, and to the classes of `relevant_args`."""
    handlers = torch_function.handlers_among(relevant_args)
    result = torch_function.offer(public_api, handlers, args, kwargs)
    if result is NotImplemented:
        raise torch_function.unhandled(public_api, handlers)
    return result


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Any], Any]:
    """A decorator that makes a function overridable. `dispatcher` picks its relevant arguments."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def overridable(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(overridable, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return overridable

    return decorate


def is_tensor_like(inp: Any) -> bool:
    """Whether it is a tensor, or has a `__torch_function__`."""
    return hasattr(inp, "__torch_function__")


def get_default_nowrap_functions() -> set[Any]:
    """The getters whose results keep their own class, whatever that of the tensor."""
    return {getattr(Tensor, name).__get__ for name in ("_base", "_grad", "grad")}


def _as_handled(member: Any) -> Any:
    return member.__get__ if isinstance(member, property) else member


def get_overridable_functions() -> dict[Any, list[Any]]:
    """What a `__torch_function__` may be given as `func`, by namespace."""
    found: dict[Any, list[Any]] = {}
    for member in catalog.members():
        if member.is_op and member.function.is_overridable:
            found.setdefault(member.owner, []).append(_as_handled(member.value))
    return found


@functools.cache
def _names() -> dict[Any, str]:
    """Of an op's several names, the one that it was declared under wins."""
    names: dict[Any, str] = {}
    for member in sorted(catalog.members(), key=lambda member: member.is_alias):
        suffix = ".__get__" * isinstance(member.value, property)
        names.setdefault(_as_handled(member.value), f"torch.{member.path}{suffix}")
    return names


def resolve_name(f: Any) -> str | None:
    """The full name of an op, such as `torch.Tensor.add`. None for any other function."""
    return _names().get(f)


def is_tensor_method_or_property(func: Any) -> bool:
    """Whether a `func` that a handler was given belongs to Tensor."""
    return (resolve_name(func) or "").startswith("torch.Tensor.") or func.__name__ == "__get__"
