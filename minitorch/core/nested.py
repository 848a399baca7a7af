"""Batches and arguments: tensors inside any nest of tuples, lists and dicts."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

from minitorch.core.tensor import Tensor

_SEQUENCES = (tuple, list)


def key_of(values: Iterable[Any]) -> int:
    key = 0
    for value in values:
        if isinstance(value, Tensor):
            key |= value._key
    return key


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors among an op's arguments or results, those in lists included."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, tuple) or type(value) is list:
        found = []
        for item in value:
            if isinstance(item, Tensor):
                found.append(item)
            elif isinstance(item, _SEQUENCES):
                found += tensors_in(item)
        return found
    return []


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Lists become tuples. A named tuple stays as it is, unless it holds tensors."""
    if isinstance(value, Tensor):
        return function(value)
    if type(value) is tuple or type(value) is list:
        return tuple([map_tensors(function, item) for item in value])
    if isinstance(value, tuple) and tensors_in(value):
        return tuple.__new__(type(value), map_tensors(function, tuple(value)))
    return value


def as_tuple(value: Any) -> tuple[Any, ...]:
    """The results of a function that returns one, or a tuple of several."""
    return value if isinstance(value, tuple) else (value,)


def call_on_leaves(value: Any, method: str, *args: Any) -> Any:
    """The same nest, in which whatever has this method is replaced by what that returns."""
    if hasattr(value, method):
        return getattr(value, method)(*args)
    if isinstance(value, dict):
        result = copy.copy(value)
        for key, item in value.items():
            result[key] = call_on_leaves(item, method, *args)
        return result
    if not isinstance(value, tuple | list):
        return value
    items = [call_on_leaves(item, method, *args) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
