"""What the native core asks of Python. It holds no op's name and no message for users."""

from collections.abc import Callable
from typing import Any, TypeVar

from minitorch import _native

Function = TypeVar("Function", bound=Callable[..., Any])


def callback(function: Function) -> Function:
    """The core calls it by its name. One that returns an exception has the core raise that."""
    _native.core.lent[function.__name__] = function
    return function


def lend(**objects: object) -> None:
    _native.core.lent.update(objects)
