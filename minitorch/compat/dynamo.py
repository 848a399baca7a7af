"""`_dynamo`: the compiler's switches under their older names."""

from minitorch.compat.compiler import (
    allow_in_graph,
    assume_constant_result,
    config,
    disable,
    is_compiling,
    reset,
)

__all__ = ["allow_in_graph", "assume_constant_result", "config", "disable", "is_compiling", "reset"]


def _ignore_hint(*args: object, **kwargs: object) -> None:
    """Does nothing, for there is no compiler to tell."""


disallow_in_graph = dont_skip_tracing = allow_in_graph
graph_break = mark_dynamic = mark_static = mark_static_address = maybe_mark_dynamic = _ignore_hint
