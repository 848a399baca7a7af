"""Native steps for kernels in Python. Unlike a kernel on arrays, a step can join a chain."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch import _native

if TYPE_CHECKING:
    from minitorch.core.tensor import Tensor


def run(make: Callable[..., Any], options: tuple[Any, ...], *operands: Tensor) -> None:
    """Run `make(*options, *operands)`, with places for the tensors.

    A target may be an operand too, if each element is read just where it is written.
    """
    _body(make, options, *[x._spec for x in operands])(*operands)


@functools.lru_cache(maxsize=1024)
def _body(make: Callable[..., Any], options: tuple[Any, ...], *specs: Any) -> Any:
    step = make(*options, *[(slot, spec, 0) for slot, spec in enumerate(specs)])
    return _native.core.steps(specs, len(specs), [step], [], True, False)


def copy(target: Tensor, source: Tensor) -> None:
    """Broadcast and cast, for plain tensors of the dtypes that steps know."""
    run(_native.steps.copy, (), target, source)
