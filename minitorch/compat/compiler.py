"""`compile` and `compiler`: nothing is compiled, so there is nothing to switch."""

import functools
import types
from typing import Any, TypeVar

from minitorch.nn.modules.module import Module
from minitorch.nn.modules.state import mark_compiled

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "config", "cudagraph_mark_step_begin",
    "disable", "is_compiling", "is_dynamo_compiling", "is_exporting", "reset",
]  # fmt: skip

T = TypeVar("T")

config = types.SimpleNamespace(cache_size_limit=8, recompile_limit=8, suppress_errors=False)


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


def allow_in_graph(fn: T) -> T:
    """The function itself."""
    return fn


assume_constant_result = allow_in_graph
is_dynamo_compiling = is_exporting = is_compiling
cudagraph_mark_step_begin = reset
