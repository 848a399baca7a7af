"""`compiler` and `_dynamo`: nothing is compiled, so their switches have nothing to switch."""

import types
from typing import Any

from minitorch.compat.tuning import compile

__all__ = ["compile", "config", "disable", "is_compiling", "reset"]

config = types.SimpleNamespace()


def disable(fn: Any = None, recursive: bool = True) -> Any:
    """The function itself. Without one, a decorator that does the same."""
    return compile(fn)


def is_compiling() -> bool:
    """False."""
    return False


def reset() -> None:
    """There is no cache to clear."""
