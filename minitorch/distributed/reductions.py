"""The ways to combine the ranks' values."""

import enum

import numpy as np

from minitorch.core import dtypes


class ReduceOp(enum.Enum):
    """How a reduction combines values. AVG of integers rounds towards zero."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


type.__setattr__(ReduceOp, "RedOpType", ReduceOp)  # PyTorch's name for the members' class


_UFUNCS: dict[ReduceOp, np.ufunc] = {
    ReduceOp.SUM: np.add,
    ReduceOp.AVG: np.add,
    ReduceOp.PRODUCT: np.multiply,
    ReduceOp.MIN: np.minimum,
    ReduceOp.MAX: np.maximum,
    ReduceOp.BAND: np.bitwise_and,
    ReduceOp.BOR: np.bitwise_or,
    ReduceOp.BXOR: np.bitwise_xor,
}


def check_op(name: str, op: ReduceOp, dtype: dtypes.dtype) -> None:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: op must be a ReduceOp, such as ReduceOp.SUM, not {op!r}")
    bitwise = op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)
    needs_order = op in (ReduceOp.MIN, ReduceOp.MAX)
    if (
        (bitwise and dtype.is_inexact)
        or (needs_order and dtype.is_complex)
        or (op is ReduceOp.AVG and dtype is dtypes.bool_)
    ):
        raise RuntimeError(f"{name}: {op} cannot combine {dtype} values. Convert them with to().")


def combine(op: ReduceOp, target: np.ndarray, operands: list[np.ndarray]) -> None:
    """Fold `operands` into `target`. 16-bit floats are combined in float32 and rounded once."""
    floating = dtypes.FROM_NUMPY[target.dtype].is_inexact
    total = target
    if floating and target.itemsize == 2:
        total = target.astype(np.float32)
    elif not floating and op is ReduceOp.AVG and target.itemsize < 8:
        total = target.astype(np.int64)
    with np.errstate(all="ignore"):
        for operand in operands:
            _UFUNCS[op](total, operand, out=total)
        if op is ReduceOp.AVG:
            count = len(operands) + 1
            if floating:
                total /= count
            else:
                total = np.sign(total) * (abs(total) // count)
        if total is not target:
            target[...] = total
