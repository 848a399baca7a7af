"""Formulas: promotion, broadcasting, and the order of a result's dimensions."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from minitorch.core import devices, dtypes, keys, shapes, specs
from minitorch.core.dtypes import Number
from minitorch.core.promotion import (
    comparison_type,
    require_modular,
    require_within,
    result_type,
    surely_holds,
)
from minitorch.core.shapes import Order, Shape
from minitorch.core.specs import Spec

_KEY = operator.attrgetter("key")


@dataclass(frozen=True)
class Typing:
    """`promoted` says which operands decide the dtype; `result` and `accepts` are the table's."""

    name: str
    promoted: tuple[int, ...] = (0,)
    result: str = "promoted"
    accepts: str = "all"

    def rule(self, *args: Any) -> Spec:
        operands = [arg for arg in args if type(arg) is Spec]
        dtype = self.dtypes(args)[1]
        if not operands:
            return specs.dense((), dtype, devices.cpu)
        first = operands[0]
        is_usual = first.is_contiguous and first.dtype is dtype and not first.key & keys.LAYOUTS
        are_alike = is_usual and operands.count(first) == len(operands)
        if are_alike and 1 not in first.shape and first.numel:
            return first
        shape = shapes.broadcast(self.name, *[operand.shape for operand in operands])
        device = max([operand.device for operand in operands], key=_KEY)
        return specs.dense(shape, dtype, device, result_order(operands, shape))

    def dtypes(self, args: Sequence[Any]) -> tuple[dtypes.dtype, dtypes.dtype]:
        """The dtype to compute in, and the result's."""
        dtype = result_type(*map(args.__getitem__, self.promoted))
        if self.result == "float" and not dtype.is_inexact:
            dtype = dtypes.get_default_dtype()
        elif self.result == "number" and dtype is dtypes.bool_:
            dtype = dtypes.int64
        if not dtype.is_complex and complex in map(type, args):
            raise RuntimeError(f"{self.name}: {dtype} tensors cannot take a complex argument")
        if self.accepts != "all" and not dtype.is_complex:  # the planner has judged those
            dtypes.require(self.name, dtype, self.accepts)
        if self.result == "bool":
            is_integer = dtype.category == dtypes.INTEGER
            return comparison_type(self.name, *args) if is_integer else dtype, dtypes.bool_
        if not dtype.is_inexact and any(type(a) is float and a % 1 for a in args):
            raise RuntimeError(f"{self.name}: {dtype} tensors cannot take a fractional argument")
        if dtype.category == dtypes.INTEGER:
            given = [a for a in args if a is not None]
            if self.result == "modular":
                require_modular(self.name, dtype, given, as_bits=self.accepts == "integral")
            else:
                require_within(self.name, dtype, given)
        return dtypes.float32 if dtype.key & keys.HALF else dtype, dtype

    def may_overflow(self, args: Sequence[Any]) -> bool:
        """Whether a 0-d tensor may hold more than the result's dtype, which `dtypes` refuses."""
        singles = [arg for arg in args if type(arg) is Spec and not arg.ndim]
        if not singles or self.result == "modular":
            return False
        dtype = self.dtypes(args)[1]
        return dtype.category == dtypes.INTEGER and not all(surely_holds(dtype, x) for x in singles)


def result_order(operands: Sequence[Spec], shape: Shape) -> Order:
    """A result lies in memory as its operands do."""
    if len(shape) < 2 or all(operand.is_contiguous for operand in operands):
        return None
    aligned = [shapes.expanded_strides(x.shape, x.strides, shape) for x in operands]
    return shapes.common_order(shape, aligned)


def check_target(op: str, target: Spec, shape: Shape, dtype: dtypes.dtype) -> None:
    """Refuse to write a result over a tensor that cannot hold it."""
    if target.shape != shape:
        raise RuntimeError(
            f"{op}: output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(shape)}. Use the out-of-place op."
        )
    if not dtypes.can_cast(dtype, target.dtype):
        raise RuntimeError(
            f"{op}: result type {dtype} can't be cast to the desired output type {target.dtype}. "
            "Use the out-of-place op, or convert the tensor first."
        )


def floating(self: Spec) -> Spec:
    """For a function of one operand that is no formula."""
    dtype = self.dtype if self.dtype.is_inexact else dtypes.get_default_dtype()
    return specs.like(self, None, dtype, specs.order_of(self))


def subtract(self: Spec | Number, other: Spec | Number, alpha: Number) -> None:
    for operand in (self, other):
        if operand.dtype is dtypes.bool_ if isinstance(operand, Spec) else type(operand) is bool:
            raise NotImplementedError("sub: Subtraction is not supported for bools. Use ~ or ^.")


def subtract_from(self: Spec | Number, other: Spec | Number) -> None:
    subtract(other, self, 1)


def power(self: Spec | Number, exponent: Spec | Number) -> None:
    if type(exponent) is int and exponent < 0 and not result_type(self, exponent).is_inexact:
        raise RuntimeError("pow: Integers to negative integer powers are not allowed. Use float().")


def modulus(self: Spec) -> Spec:
    return specs.like(self, None, self.dtype.to_real(), specs.order_of(self))
