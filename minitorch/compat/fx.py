"""`fx`: no graph is ever traced. Its other names are placeholders."""

from typing import TypeVar

T = TypeVar("T")


def wrap(fn_or_name: T) -> T:
    """The function itself: there is no tracer to keep out of it."""
    return fn_or_name
