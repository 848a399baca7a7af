"""Lists of callbacks that can be taken back."""

import itertools
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any

_next_id = itertools.count().__next__


class RemovableHandle:
    """Takes a hook out again: call `remove()`, or leave the `with` block.

    `id` is the key under which the caller files the hook in `hooks_dict`, and in `extra_dict`,
    which may be a list of dicts.
    """

    def __init__(self, hooks_dict: MutableMapping[int, Any], *, extra_dict: Any = None) -> None:
        extras = extra_dict if isinstance(extra_dict, list) else [extra_dict]
        self.__setstate__((hooks_dict, _next_id(), extras))

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy of a module gets handles on its own hooks."""
        hooks, *extras = [reference() for reference in self._registries] or [None]
        return hooks, self.id, tuple(extras)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        hooks, self.id, extras = state
        self._registries = [weakref.ref(each) for each in (hooks, *extras) if each is not None]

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

    def add(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        handle, earlier = RemovableHandle(self), list(self) if prepend else ()
        self[handle.id] = hook
        for key in earlier:
            self[key] = self.pop(key)
        return handle

    def pass_through(self, value: Any, *extra: Any) -> Any:
        """`value` after each hook has had its chance to replace it."""
        for hook in tuple(self.values()):
            replacement = hook(value, *extra)
            if replacement is not None:
                value = replacement
        return value
