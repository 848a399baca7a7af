"""`compile`, `compiler` and `_dynamo`: nothing is compiled, so there is nothing to switch."""

import functools
import types
from typing import Any

from minitorch.nn.modules.module import Module
from minitorch.nn.modules.state import mark_compiled

__all__ = ["compile", "config", "disable", "is_compiling", "reset"]

config = types.SimpleNamespace()


def compile(model: Any = None, *, backend: Any = "inductor", **options: Any) -> Any:
    """The model itself, which runs eagerly. Without a model, a decorator that does the same.

    From now on a module also loads keys that start with `_orig_mod.`.
    """
    if callable(backend):
        raise NotImplementedError(
            f"compile: minitorch captures no graph to hand to the backend {backend!r}. "
            "Leave the backend out."
        )
    if model is None:
        return functools.partial(compile, **options)
    if not callable(model):
        raise TypeError(f"compile: expected a module or a function, got {type(model).__name__}")
    if isinstance(model, Module):
        mark_compiled(model)
    return model


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """The function itself. Without one, a decorator that does the same."""
    return disable if fn is None else fn


def is_compiling() -> bool:
    """False."""
    return False


def reset() -> None:
    """There is no cache to clear."""
