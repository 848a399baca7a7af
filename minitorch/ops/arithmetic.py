"""Elementwise ops whose arguments choose among the table's formulas."""

from typing import Any, overload

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.promotion import result_type
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import is_tracked
from minitorch.ops import arguments, writing
from minitorch.ops.binding import operator
from minitorch.ops.declaration import add_method, declare
from minitorch.ops.generated import functions as table

__all__ = ["clamp", "clamp_", "div", "masked_fill", "nan_to_num", "result_type", "where"]

Operand = Tensor | Number

# In `2 * x` too the tensor is the node's first input, where code that walks a graph looks for it.
_REFLECTED: dict[str, Any] = {
    "__radd__": table.add,
    "__rmul__": table.mul,
    "__rsub__": table._rsub,
    "__rtruediv__": table._rdiv,
    "__rpow__": table._rpow,
}
for name, op in _REFLECTED.items():
    add_method(name, operator(op))


@declare("function, method")
def div(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """input / other, rounded towards zero for "trunc" and downwards for "floor"."""
    if rounding_mode is None:
        return table._div(input, other, out=out)
    if rounding_mode == "floor":
        return table.floor_divide(input, other, out=out)
    if rounding_mode != "trunc":
        raise RuntimeError(
            f"div: rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}"
        )
    if result_type(input, other).is_inexact:
        return table._trunc_divide(input, other, out=out)
    return table.floor_divide(input - table.fmod(input, other), other, out=out)


@declare("method")
def div_(self: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`div`, in place."""
    if rounding_mode is None:
        return table._div_(self, other)
    return writing.assign("div_", self, lambda x: div(x, other, rounding_mode=rounding_mode))


@declare("method")
def __pos__(self: Tensor) -> Tensor:
    """The tensor itself."""
    return self


def _clamping(low: Any, high: Any, suffix: str) -> tuple[Any, tuple[Any, ...]]:
    if low is None and high is None:
        raise RuntimeError("clamp: at least one of 'min' or 'max' must not be None")
    name = "clamp_max" if low is None else "clamp_min" if high is None else "_clamp"
    return getattr(table, name + suffix), tuple([x for x in (low, high) if x is not None])


@declare("function, method")
def clamp(input: Tensor, min: Any = None, max: Any = None, *, out: Tensor | None = None) -> Tensor:
    """Each element, brought inside [min, max]. Either bound may be None."""
    op, bounds = _clamping(min, max, "")
    return op(input, *bounds, out=out)


@declare("function, method")
def clamp_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`clamp`, in place."""
    op, bounds = _clamping(min, max, "_")
    return op(input, *bounds)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Any, other: Any, *, out: Tensor | None = None) -> Tensor: ...
@declare("function")
def where(
    condition: Tensor, input: Any = None, other: Any = None, *, out: Tensor | None = None
) -> Any:
    """`input` where the condition holds and `other` elsewhere; alone, where it holds."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    return table._where(condition, input, other, out=out)


@declare("method")
def tensor_where(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, and `other` elsewhere."""
    return table._where(condition, self, other)


def _fill_value(op: str, like: Tensor, value: Any) -> Operand:
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"{op}: the value must be a number or 0-d, but has shape {value.shape}")
    if isinstance(value, Tensor) and (is_tracked(value) or value.is_meta):
        return value.to(like.dtype)
    value = arguments.number(op, "value", value)
    arguments.check_fits(op, value, like.dtype)
    return (
        value
        if like.dtype.is_inexact
        else bool(value)
        if like.dtype is dtypes.bool_
        else int(value)
    )


@declare("function, method")
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """A copy with `value` wherever `mask` is true."""
    value = _fill_value("masked_fill", input, value)
    if isinstance(value, Tensor):
        return table._where(mask, value, input).contiguous()
    return table._masked_fill(input, mask, value).contiguous()  # as PyTorch's is


@declare("method")
def masked_fill_(self: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`masked_fill`, in place."""
    filler = _fill_value("masked_fill_", self, value)
    if isinstance(filler, Tensor):
        return writing.assign("masked_fill_", self, lambda x: table._where(mask, filler, x))
    return table._masked_fill_(self, mask, filler)


@declare("function, method, inplace")
def nan_to_num(
    input: Tensor,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """A copy with NaN and the infinities replaced, by default with 0 and the dtype's limits."""
    if input.dtype.is_complex:
        parts = nan_to_num(table.view_as_real(input), nan, posinf, neginf).contiguous()
        return writing.store("nan_to_num", table.view_as_complex(parts), out)
    if not input.is_floating_point():
        return writing.store("nan_to_num", input.clone(), out)
    limits = dtypes.finfo(input.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    return table._nan_to_num(input, nan or 0.0, high, low, out=out)
