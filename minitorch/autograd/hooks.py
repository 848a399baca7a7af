"""Lists of callbacks that can be taken back."""

import itertools
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any

_next_id = itertools.count().__next__


class RemovableHandle:
    """Takes a hook out again: call `remove()`, or leave the `with` block.

    `id` is the key under which the caller files the hook in each of `registries`.
    """

    def __init__(self, *registries: MutableMapping[int, Any]) -> None:
        self.id = _next_id()
        self._registries = [weakref.ref(registry) for registry in registries]

    def remove(self) -> None:
        """Stop calling the hook."""
        for reference in self._registries:
            if (registry := reference()) is not None:
                registry.pop(self.id, None)

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks(dict[int, Callable[..., Any]]):
    """Callbacks, in the order in which they were added."""

    def add(self, hook: Callable[..., Any]) -> RemovableHandle:
        handle = RemovableHandle(self)
        self[handle.id] = hook
        return handle

    def pass_through(self, value: Any, *extra: Any) -> Any:
        """`value` after each hook has had its chance to replace it."""
        for hook in tuple(self.values()):
            replacement = hook(value, *extra)
            if replacement is not None:
                value = replacement
        return value
