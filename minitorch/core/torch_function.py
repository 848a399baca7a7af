"""Offers a call to the innermost `TorchFunctionMode`, and then to its arguments' classes.

The gate comes here only if there is a mode or such a class, so they cost nothing otherwise.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Number
from typing import Any, TypeVar, cast

from minitorch.core.callbacks import callback
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

# As in PyTorch, a handler gets these operators as the methods that they stand for.
_METHODS = {
    "__abs__": "abs", "__add__": "add", "__ge__": "ge", "__gt__": "gt", "__iadd__": "add_",
    "__ifloordiv__": "floor_divide_", "__imod__": "remainder_", "__imul__": "mul_",
    "__ipow__": "pow_", "__isub__": "sub_", "__itruediv__": "div_", "__le__": "le", "__lt__": "lt",
    "__matmul__": "matmul", "__mod__": "remainder", "__mul__": "mul", "__ne__": "ne",
    "__neg__": "neg", "__pow__": "pow", "__radd__": "add", "__rand__": "bitwise_and",
    "__rmul__": "mul", "__ror__": "bitwise_or", "__rxor__": "bitwise_xor", "__sub__": "sub",
    "__truediv__": "div",
}  # fmt: skip
_ARITHMETIC = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor"
_BINARY = {f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")}
_BINARY |= {"__eq__", "__ge__", "__gt__", "__le__", "__lt__", "__ne__"}
_PLAIN = frozenset((Tensor, int, float, bool, tuple, list, type(None)))
_OPERANDS = (Tensor, float, int, Number)
# These only read the numbers in their data, whatever its class. So many arguments come before it.
_BEFORE_DATA = {
    ("minitorch.ops.exchange", "as_tensor"): 0,
    ("minitorch.ops.exchange", "tensor"): 0,
    (Tensor.__module__, "new_tensor"): 1,
}


@callback
def no_override(func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
    """As a class's `__torch_function__`, it has ops treat the instances as plain tensors."""
    return call_plainly(func, args, kwargs or {})


def call_plainly(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `func` without asking the classes of its arguments."""
    before, mode.subclasses_override = mode.subclasses_override, False
    try:
        return func(*args, **kwargs)
    finally:
        mode.subclasses_override = before


def without_modes(function: Function) -> Function:
    """For work of ours that is no op. No mode sees the ops that it calls."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        before, mode.function_modes = mode.function_modes, None
        try:
            return function(*args, **kwargs)
        finally:
            mode.function_modes = before

    return cast(Function, call)


def without_overrides(function: Function) -> Function:
    """`without_modes`, and no subclass sees them either."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        before = mode.function_modes, mode.subclasses_override
        mode.function_modes, mode.subclasses_override = None, False
        try:
            return function(*args, **kwargs)
        finally:
            mode.function_modes, mode.subclasses_override = before

    return cast(Function, call)


def is_pytorchs(function: Any) -> bool:
    """Beside the real PyTorch, each library would hand a call back to the other for ever."""
    module = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return str(module).partition(".")[0] == "torch"


def has_handler(cls: type) -> bool:
    handler = None if cls is Tensor else getattr(cls, "__torch_function__", None)
    return handler is not None and handler is not no_override and not is_pytorchs(handler)


def as_plain(value: Any) -> Any:
    """A subclass's instance as a Tensor with its memory and history. Anything else stays."""
    if type(value) is Tensor or not isinstance(value, Tensor):
        return value
    return value.as_subclass(Tensor)


def handlers_among(values: Iterable[Any]) -> list[Any]:
    """One value of each class that has a handler: from the left, but a subclass before its base."""
    found: list[Any] = []
    for value in values if mode.subclasses_override else ():
        cls = type(value)
        if cls not in _PLAIN and cls not in map(type, found) and has_handler(cls):
            place = 0
            while place < len(found) and not issubclass(cls, type(found[place])):
                place += 1
            found.insert(place, value)
    return found


def offer(func: Any, handlers: list[Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The first answer that is not NotImplemented, if there is one."""
    types, result = tuple(map(type, handlers)), NotImplemented
    if modes := mode.function_modes:
        mode.function_modes = modes[:-1] or None  # so that it can call ops itself
        try:
            result = modes[-1].__torch_function__(func, types, args, kwargs)
        finally:
            mode.function_modes = modes
    elif not handlers:
        return call_plainly(func, args, kwargs)
    for handler in handlers:
        if result is NotImplemented:
            result = handler.__torch_function__(func, types, args, kwargs)
    return result


def unhandled(func: Any, handlers: list[Any]) -> TypeError:
    asked = [type(handler).__name__ for handler in (*(mode.function_modes or ())[-1:], *handlers)]
    return TypeError(
        f"Multiple dispatch failed for {getattr(func, '__qualname__', func)}: no implementation "
        f"found, for the __torch_function__ of {' and '.join(asked)} returned NotImplemented"
    )


def _items(values: Iterable[Any], depth: int = 3) -> Iterator[Any]:
    for value in values:
        yield value
        if depth and isinstance(value, (list, tuple)):
            yield from _items(value, depth - 1)


def _as_shown(op: Any, args: Sequence[Any]) -> Any:
    """The function that a handler gets for a call of `op`."""
    name = op.__name__
    if name in _METHODS and all(isinstance(x, _OPERANDS) or has_handler(type(x)) for x in args):
        return getattr(Tensor, _METHODS[name])
    member = vars(Tensor).get(name)
    return member.__get__ if isinstance(member, property) and member.fget is op else op


@callback
def override(op: Any, values: tuple[Any, ...], keywords: tuple[str, ...]) -> Any:
    """`values` ends with those of the `keywords`."""
    count = len(values) - len(keywords)
    args, kwargs = values[:count], dict(zip(keywords, values[count:], strict=True))
    asked = values[: _BEFORE_DATA.get((op.__module__, op.__name__))]
    handlers, func = handlers_among(_items(asked)), _as_shown(op, args)
    result = offer(func, handlers, args, kwargs)
    if result is NotImplemented and op.__name__ not in _BINARY:  # Python asks the other operand
        raise unhandled(func, handlers)
    return result
