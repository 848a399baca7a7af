"""Sizes given once for all dimensions, or once for each."""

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
