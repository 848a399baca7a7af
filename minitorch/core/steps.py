"""Native steps for kernels in Python. Unlike a kernel on arrays, a step can join a chain."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minitorch import _native

if TYPE_CHECKING:
    from minitorch.core.tensor import Tensor

_Tensor, _Spec = _native.core.Tensor, _native.core.Spec


def run(make: Callable[..., Any], options: tuple[Any, ...], *operands: Any) -> None:
    """Run `make(*options, *operands)`, with places for tensors and arguments for floats.

    A target may be an operand too, if each element is read just where it is written.
    """
    kinds = [x._spec if isinstance(x, _Tensor) else x is not None for x in operands]
    _body(make, options, tuple(kinds))(*operands)


@functools.lru_cache(maxsize=1024)
def _body(make: Callable[..., Any], options: tuple[Any, ...], kinds: tuple[Any, ...]) -> Any:
    specs = [kind for kind in kinds if type(kind) is _Spec]
    places = iter([(slot, spec, 0) for slot, spec in enumerate(specs)])
    stand_ins = [
        next(places) if type(kind) is _Spec else (position, 0.0) if kind else None
        for position, kind in enumerate(kinds)
    ]
    return _native.core.steps(specs, len(specs), [make(*options, *stand_ins)], [], True, False)


def copy(target: Tensor, source: Tensor) -> None:
    """Broadcast and cast, for plain tensors of the dtypes that steps know."""
    run(_native.steps.copy, (), target, source)


def apply(
    loop: int, dtype: str, adds: tuple[bool, ...], *outputs_inputs_and_mask: Tensor | float | None
) -> None:
    """A formula. An output may be None, and the outputs are zero where the mask is, if any."""
    run(_map, (loop, dtype, adds), *outputs_inputs_and_mask)


def _map(loop: int, dtype: str, adds: tuple[bool, ...], *operands: Any) -> Any:
    outputs = [place and (place, add) for place, add in zip(operands, adds, strict=False)]
    return _native.steps.map(loop, dtype, list(operands[len(adds) : -1]), outputs, operands[-1])
