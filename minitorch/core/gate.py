"""Python's side of the gate, which every call of an op passes (native/core/gate.cpp)."""

import functools
import os
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from minitorch import _native
from minitorch.core.callbacks import callback

Function = TypeVar("Function", bound=Callable[..., Any])

# For whoever changes a setting that rules, kernels or composed ops read.
forget_plans: Callable[[], None] = _native.core.forget_plans
# Runs the steps that wait to be fused (native/core/chain.h).
finish_chains: Callable[[], None] = _native.core.finish_chains
os.register_at_fork(before=finish_chains)
# For a composed op that is about to do what its calls of other ops do not show.
never_replay: Callable[[], None] = _native.core.spoil_recording


def replayed(
    function: Function, *, is_method: bool = False, is_public: bool = False, is_pure: bool = True
) -> Function:
    """`function`, behind the gate. When a key comes again, the gate repeats the ops that it called.

    The key holds the tensors' specs, formats and `requires_grad`, the other arguments' values, and
    the thread's modes. A run that learns more of a tensor is not repeated. A function that reads
    or changes anything else is not pure, and runs each time.
    """
    gated = _native.core.composed(function, is_method, is_public, is_pure)
    gated.is_overridable = is_public
    return cast(Function, functools.update_wrapper(gated, function))


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 2) -> None:
    """`warnings.warn`, for a composed op."""
    never_replay()
    warnings.warn(message, category, stacklevel + 1)


@callback
def shown_op(op: Any) -> str:
    return f"<function {op.__qualname__}>"


@callback
def pickled_op(op: Any) -> str:
    return op.__qualname__
