"""PyTorch's type promotion."""

import functools
from collections.abc import Iterable
from typing import Any

from minitorch.core.dtypes import INTEGER, dtype, holds, int64, of_number, promote_types
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor

Operand = Tensor | Spec | complex
_SHAPED = (Tensor, Spec)


def result_type(*operands: Operand) -> dtype:
    """The dtype of arithmetic on these operands.

    Tensors with dimensions outrank 0-d tensors, which outrank Python numbers. A lower rank has a
    say only if its category (bool, integer, float, complex) is higher, and floats keep their
    precision when it makes them complex.
    """
    ranks: list[dtype | None] = [None, None, None]
    for operand in operands:
        if isinstance(operand, _SHAPED):
            rank, kind = (0 if operand.ndim else 1), operand.dtype
        else:
            rank, kind = 2, of_number(operand)
        known = ranks[rank]
        ranks[rank] = kind if known is None or known is kind else promote_types(known, kind)
    return _by_rank(*ranks)


@functools.cache
def _by_rank(*ranks: dtype | None) -> dtype:
    return functools.reduce(_outranking, filter(None, reversed(ranks)))


def _outranking(lower: dtype, higher: dtype) -> dtype:
    if lower.category <= higher.category:
        return higher
    return higher.to_complex() if higher.is_floating_point else lower


def comparison_type(op: str, *operands: Operand) -> dtype:
    """`result_type`, or int64 if an operand of a lower rank might wrap around in that."""
    kind = result_type(*operands)
    if kind.category != INTEGER or all(surely_holds(kind, operand) for operand in operands):
        return kind
    require_within(op, int64, operands)
    return int64


def require_within(op: str, kind: dtype, operands: Iterable[Operand]) -> None:
    """Refuse a number or a 0-d tensor that would wrap around in the integer dtype `kind`.

    A spec has no value, and passes.
    """
    for operand in operands:
        if not isinstance(operand, Spec) and not surely_holds(kind, operand):
            value = operand.item() if isinstance(operand, Tensor) else operand
            if not holds(kind, value):
                raise overflow(op, value, kind)


def require_modular(op: str, kind: dtype, operands: Iterable[Any], as_bits: bool) -> None:
    """Refuse a number that means nothing in arithmetic that wraps around.

    `x + -1` is `x - 1` for uint8 too, and `as_bits`, 0xF0 is a pattern that int8 holds.
    """
    for value in operands:
        if isinstance(value, _SHAPED) or holds(kind, value) or holds(kind, -value):
            continue
        if not as_bits or abs(value) > 256**kind.itemsize - (value > 0):
            raise overflow(op, value, kind)


def overflow(op: str, value: complex, kind: dtype) -> RuntimeError:
    return RuntimeError(
        f"{op}: value {value} cannot be converted to {kind} without overflow. Use a wider dtype."
    )


def surely_holds(kind: dtype, operand: Operand) -> bool:
    if isinstance(operand, _SHAPED):
        return promote_types(kind, operand.dtype) is kind
    return holds(kind, operand)
