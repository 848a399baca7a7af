"""The casts that autocast puts before an op, as its entry's `autocast` key asks."""

from typing import Any

from minitorch.autograd.grad_mode import ModeChange
from minitorch.core import dtypes
from minitorch.core.modes import mode
from minitorch.core.tensor import Tensor

# Decorates an op that autocast leaves alone, although it is made of ops that it casts.
exempt: ModeChange = ModeChange(autocast=None)


def _cast(dtype: dtypes.dtype | None, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    def is_eligible(operand: Any) -> bool:
        is_float = isinstance(operand, Tensor) and operand.dtype.is_floating_point
        return is_float and operand.dtype is not dtypes.float64 and not operand.is_cuda

    if mode.autocast is None:
        return operands
    return tuple([operand.to(dtype) if is_eligible(operand) else operand for operand in operands])


def lower(*operands: Any) -> tuple[Any, ...]:
    """To the 16-bit dtype of the autocast region, if there is one."""
    return _cast(mode.autocast, operands)


def float32(*operands: Any) -> tuple[Any, ...]:
    """To float32 inside an autocast region, for an op that needs the precision."""
    return _cast(dtypes.float32, operands)
