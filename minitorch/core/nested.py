"""Batches and arguments: tensors inside any nest of tuples, lists and dicts."""

import copy
from typing import Any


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
