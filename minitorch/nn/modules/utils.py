"""What the layers share.

In a family of 1d, 2d and 3d layers, `__rank__` is the number of spatial dimensions. It has that
form, and helpers are functions, so that subclasses may use every name that PyTorch leaves free.
"""

import functools
from collections.abc import Iterable
from typing import Any


def per_dimension(value: Any, count: int) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) else (value,) * count


_single = functools.partial(per_dimension, count=1)
_pair = functools.partial(per_dimension, count=2)
_triple = functools.partial(per_dimension, count=3)
_quadruple = functools.partial(per_dimension, count=4)


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Strip a prefix such as "module." from the keys, in place."""
    for key in list(state_dict):
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
    metadata = getattr(state_dict, "_metadata", {})
    for path in list(metadata):
        metadata[f"{path}.".removeprefix(prefix)[:-1]] = metadata.pop(path)


def describe(module: Any, *names: str, **defaults: Any) -> str:
    """`name=value` for each of `names`, and for each of `defaults` that has another value."""
    changed = [name for name, default in defaults.items() if getattr(module, name) != default]
    return ", ".join(f"{name}={getattr(module, name)!r}" for name in (*names, *changed))
