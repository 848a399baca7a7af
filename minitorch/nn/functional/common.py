"""What several families of functions share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from minitorch.core import keys
from minitorch.core.modes import mode
from minitorch.core.nested import key_of
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.precision import widened as widened

Ints = int | Sequence[int]
Parameters = ParamSpec("Parameters")


def rounds_once(function: Callable[Parameters, Tensor]) -> Callable[Parameters, Tensor]:
    """Floats that all have one 16-bit dtype go through `function` as float32.

    Its squares, sums and counts would overflow float16 where the result does not. Under autocast,
    the function chooses its own dtype.
    """

    def widen(value: Any) -> Any:
        return widened(value) if isinstance(value, Tensor) else value

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        operands = (*args, *kwargs.values())
        if key_of(operands) & keys.HALF and mode.autocast is None:
            floats = {x.dtype for x in operands if isinstance(x, Tensor) and x.is_floating_point()}
            if len(floats) == 1:
                named = {name: widen(value) for name, value in kwargs.items()}
                return function(*map(widen, args), **named).to(*floats)
        return function(*args, **kwargs)

    return call


def as_batch(op: str, input: Tensor, rank: int) -> Tensor:
    """(N, C, *spatial) with `rank` spatial dimensions. Unbatched input gets N = 1."""
    shape = arguments.tensor(op, "input", input)._shape
    if len(shape) - rank not in (1, 2) or 0 in shape[-rank:]:
        raise RuntimeError(
            f"{op}: expected a {rank + 1}D (unbatched) or {rank + 2}D (batched) input with no "
            f"empty spatial dimension, but got shape {shape}"
        )
    return input if len(shape) == rank + 2 else input.unsqueeze(0)


def batched_like(result: Tensor, input: Tensor) -> Tensor:
    """Undo `as_batch`."""
    return result if len(result._shape) == len(input._shape) else result.squeeze(0)


def with_indices(pool: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    """The form of a max pooling that always returns the indices too."""
    signature = inspect.signature(pool)

    def call(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        return pool(**signature.bind(*args, **kwargs).arguments | {"return_indices": True})

    call.__doc__ = f"`{pool.__name__}`, and the int64 numbers of the pixels, in the same shape."
    call.__module__, vars(call)["__signature__"] = pool.__module__, signature
    return declare("function", name=f"{pool.__name__}_with_indices")(call)


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """A loss's reduction. The two older flags override it if either is given."""
    if size_average is not None or reduce is not None:
        if reduce is not None and not reduce:
            return "none"
        return "mean" if size_average is None or size_average else "sum"
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction!r} is not a valid reduction: use 'mean', 'sum' or 'none'")
    return reduction


def reduced(
    losses: Tensor, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()
