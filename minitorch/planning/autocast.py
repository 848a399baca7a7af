"""The casts that autocast puts before an op, as its entry's `autocast` key asks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import devices, dtypes
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor

if TYPE_CHECKING:
    from minitorch.planning.op import Op

# Decorates an op that autocast leaves alone, although it is made of ops that it casts.
exempt: ModeChange = ModeChange(autocast=None)


def _needs_cast(operand: Any, dtype: dtypes.dtype | None) -> bool:
    if (
        mode.autocast is None
        or not isinstance(operand, Tensor)
        or operand.device is not devices.cpu
    ):
        return False
    return operand.dtype.is_floating_point and operand.dtype not in (dtypes.float64, dtype)


def _cast(dtype: dtypes.dtype | None, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([x.to(dtype) if _needs_cast(x, dtype) else x for x in operands])


def lower(*operands: Any) -> tuple[Any, ...]:
    """To the 16-bit dtype of the autocast region, if there is one."""
    return _cast(mode.autocast, operands)


def float32(*operands: Any) -> tuple[Any, ...]:
    """To float32 inside an autocast region, for an op that needs the precision."""
    return _cast(dtypes.float32, operands)


def _casts(op: Op, args: tuple[Any, ...]) -> dict[int, dtypes.dtype | None]:
    kind, positions = op.autocast or ("", ())
    dtype = mode.autocast if kind == "lower" else dtypes.float32
    return {position: dtype for position in positions if _needs_cast(args[position], dtype)}


def changes(op: Op, args: tuple[Any, ...]) -> bool:
    return bool(_casts(op, args))


def cast_arguments(op: Op, args: tuple[Any, ...]) -> list[Any]:
    casts = _casts(op, args)
    return [arg.to(casts[i]) if i in casts else arg for i, arg in enumerate(args)]
