"""Checks and converts the arguments of ops. Each function takes the op, the name and the value."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes, layouts, shapes
from minitorch.core.dtypes import Number
from minitorch.core.generator import Generator
from minitorch.core.promotion import overflow
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import check_readable, is_tracked

NUMBERS = frozenset((int, float, bool, complex))
_PYTHON_TYPES = {
    int: dtypes.int64,
    float: dtypes.float64,
    bool: dtypes.bool_,
    complex: dtypes.complex128,
}


def wrong_type(op: str, name: str, value: Any, expected: str) -> TypeError:
    return TypeError(f"{op}(): argument '{name}' must be {expected}, not {type(value).__name__}")


def _instance_of(kind: type, expected: str) -> Callable[[str, str, Any], Any]:
    def convert(op: str, name: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise wrong_type(op, name, value, expected)
        return value

    return convert


tensor: Callable[[str, str, Any], Tensor] = _instance_of(Tensor, "Tensor")
string = _instance_of(str, "str")
order_name = _instance_of(layouts.memory_format, "a memory_format")
generator = _instance_of(Generator, "a Generator")


def scalar_type(op: str, name: str, value: Any) -> dtypes.dtype:
    if isinstance(value, dtypes.dtype):
        return value
    if isinstance(value, type) and value in _PYTHON_TYPES:
        return _PYTHON_TYPES[value]
    raise wrong_type(op, name, value, "a dtype such as float32")


def mask(op: str, name: str, value: Any) -> Tensor:
    if tensor(op, name, value).dtype is not dtypes.bool_:
        raise RuntimeError(
            f"{op}: {name} must be a boolean tensor, not {value.dtype}. Use .bool()."
        )
    return value


def is_integer(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not value._shape and value.dtype.category == dtypes.INTEGER
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def device(op: str, name: str, value: Any) -> devices.device:
    return devices.resolve(op, value)


def is_number(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not value._shape and not is_tracked(value)
    return isinstance(value, int | float | complex) or (
        isinstance(value, np.generic)
        and (value.dtype.kind in "biuf" or dtypes.is_supported(value.dtype))
    )


def number(op: str, name: str, value: Any) -> Any:
    """A Python number, from one, a NumPy scalar or a 0-d tensor."""
    if type(value) in NUMBERS:
        return value
    if not is_number(value):
        if isinstance(value, Tensor):
            check_readable(value)
        raise wrong_type(op, name, value, "a number")
    if isinstance(value, Tensor | np.generic):
        return value.item()
    if isinstance(value, complex):
        return complex(value)
    return int(value) if isinstance(value, int) else float(value)


def operand(op: str, name: str, value: Any) -> Tensor | Number:
    if type(value) in NUMBERS or isinstance(value, Tensor):
        return value
    if not is_number(value):
        raise wrong_type(op, name, value, "Tensor or a number")
    return number(op, name, value)


def real(op: str, name: str, value: Any) -> float:
    if type(value := number(op, name, value)) is complex:
        raise wrong_type(op, name, value, "a real number")
    return float(value)


def integer(op: str, name: str, value: Any) -> int:
    if type(value) is int:
        return value
    if not is_integer(value) and not (isinstance(value, Tensor) and is_integer(value.squeeze())):
        raise wrong_type(op, name, value, "int")
    return operator.index(value)


def boolean(op: str, name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_):
        raise wrong_type(op, name, value, "bool")
    return bool(value)


def dim(op: str, name: str, value: Any, of: Tensor) -> int:
    """A dimension of `of`, counted from the front."""
    if type(value) is int and 0 <= value < len(of._shape):
        return value
    return shapes.wrap_dim(op, integer(op, name, value), len(of._shape))


def dims(op: str, name: str, value: Any, of: Tensor) -> Shape:
    """Some dimensions of `of`, in rising order. None, or none at all, means every one."""
    rank = len(of._shape)
    if value is None or (isinstance(value, list | tuple) and not value and op not in _LITERAL_DIMS):
        return tuple(range(rank))
    wrapped = sorted([dim(op, name, item, of) for item in _as_sequence(value)])
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"{op}: a dimension appears multiple times in {value}")
    return tuple(wrapped[:rank])


# PyTorch takes an empty list of dimensions at its word for these only.
_LITERAL_DIMS = ("squeeze", "all", "any")


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple | range) else (value,)


def sequence(
    op: str,
    name: str,
    value: Any,
    item: Callable[[str, str, Any], Any],
    length: int | None = None,
    optional_items: bool = False,
) -> tuple[Any, ...]:
    """A tuple of converted items. With a `length`, one item stands for that many."""
    if item is tensor and isinstance(value, Tensor):
        raise wrong_type(op, name, value, "a tuple or list of Tensors")
    items = tuple(
        [x if optional_items and x is None else item(op, name, x) for x in _as_sequence(value)]
    )
    if length is None or len(items) == length:
        return items
    if len(items) != 1:
        raise RuntimeError(f"{op}: {name} must be one number or {length}, but got {list(items)}")
    return items * length


def integers(op: str, name: str, value: Any, length: int | None = None) -> Shape:
    if type(value) is int:
        return (value,) * (length or 1)
    return sequence(op, name, value, integer, length)


def size(op: str, sizes: Sequence[Any]) -> Shape:
    """The shape of a new tensor, from `f(2, 3)` or `f((2, 3))`."""
    shape = integers(op, "size", sizes[0] if len(sizes) == 1 else sizes)
    if min(shape, default=0) < 0:
        raise RuntimeError(f"{op}: cannot create a tensor with a negative dimension: {list(shape)}")
    return shape


def like(grad: Tensor, value: Tensor | Number | None) -> Any:
    """A saved operand as a tensor of the gradient's dtype, as a fused kernel would read it."""
    if value is None:
        return None
    return (
        value.to(grad.dtype)
        if isinstance(value, Tensor)
        else grad.new_ones((), layout=layouts.strided) * value
    )


def check_fits(op: str, value: Number, dtype: dtypes.dtype) -> None:
    """Refuse a number that `dtype` cannot hold."""
    if not dtypes.holds(dtype, value):
        raise overflow(op, value, dtype)
