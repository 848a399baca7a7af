"""Batch forms: methods that do for a whole batch at once what another does for one sample.

A batch form is tied to the very methods that it mirrors, so a class that overrides or replaces
one of those has none, and is run sample by sample. A batch form may also decline, by returning
None before it has had any effect.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

_FORMS: dict[tuple[Any, ...], Callable[..., Any]] = {}


def mirrors(*methods: Callable[..., Any]) -> Callable[[Method], Method]:
    """Declare the decorated method to be the batch form of `methods`."""

    def register(form: Method) -> Method:
        _FORMS[methods] = form
        return form

    return register


def find(owner: Any, *names: str) -> Callable[..., Any] | None:
    """The batch form of those of the named methods that `owner` has, if there is one."""
    methods = [getattr(owner, name) for name in names if hasattr(owner, name)]
    return _FORMS.get(tuple(getattr(method, "__func__", None) for method in methods))
