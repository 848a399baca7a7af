"""The element types."""

from typing import Any

import ml_dtypes
import numpy as np

from minitorch.core import keys
from minitorch.core.constant import Constant

Number = bool | int | float

# Promotion never goes down this order.
BOOLEAN, INTEGER, FLOATING = range(3)

FROM_NUMPY: dict[np.dtype, "dtype"] = {}


class dtype(Constant):
    """The type of a tensor's elements."""

    is_complex = False

    def __init__(self, name: str, scalar_type: Any, category: int, key: int) -> None:
        super().__init__(name)
        self.numpy: np.dtype = np.dtype(scalar_type)
        self.itemsize = self.numpy.itemsize
        self.category = category
        self.key = key
        self.is_floating_point = category == FLOATING
        self.is_signed = self.numpy.kind not in "ub"
        FROM_NUMPY[self.numpy] = self


float32 = dtype("float32", np.float32, FLOATING, keys.FLOAT32)
float64 = dtype("float64", np.float64, FLOATING, keys.FLOAT64)
float16 = dtype("float16", np.float16, FLOATING, keys.HALF)
bfloat16 = dtype("bfloat16", ml_dtypes.bfloat16, FLOATING, keys.HALF)
int64 = dtype("int64", np.int64, INTEGER, keys.INTEGRAL)
int32 = dtype("int32", np.int32, INTEGER, keys.INTEGRAL)
int16 = dtype("int16", np.int16, INTEGER, keys.INTEGRAL)
int8 = dtype("int8", np.int8, INTEGER, keys.INTEGRAL)
uint8 = dtype("uint8", np.uint8, INTEGER, keys.INTEGRAL)
bool_ = dtype("bool", np.bool_, BOOLEAN, keys.INTEGRAL)

_default = float32


def get_default_dtype() -> dtype:
    """The dtype that Python floats and the factory functions give."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Choose the dtype that Python floats and the factory functions give."""
    global _default
    if not isinstance(d, dtype) or not d.is_floating_point:
        raise TypeError(f"set_default_dtype: expected a floating-point dtype, got {d!r}")
    _default = d


def from_numpy_dtype(numpy_dtype: np.dtype) -> dtype:
    if numpy_dtype not in FROM_NUMPY:
        names = ", ".join(known.name for known in FROM_NUMPY.values())
        raise TypeError(
            f"can't convert an array of type {numpy_dtype} to a tensor. The supported types are "
            f"{names}: convert it with astype()."
        )
    return FROM_NUMPY[numpy_dtype]


def of_number(value: Number) -> dtype:
    """The dtype that a Python number has when nothing else decides."""
    return bool_ if isinstance(value, bool) else int64 if isinstance(value, int) else _default


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The smallest dtype of the higher category that holds both."""
    if type1.category != type2.category:
        return type1 if type1.category > type2.category else type2
    if type1 is type2 or type1.itemsize > type2.itemsize:
        return type1
    if type1.itemsize < type2.itemsize:
        return type2
    return float32 if type1.is_floating_point else int16  # float16 | bfloat16, or int8 | uint8


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether an op may write a result of one dtype into a tensor of the other."""
    return from_.category <= to.category


_FAMILIES = {
    "float": ((FLOATING,), "a floating-point dtype; convert with float()"),
    "numeric": ((INTEGER, FLOATING), "a numeric dtype; for masks use ~, &, | and ^"),
    "integral": ((BOOLEAN, INTEGER), "an integer dtype or bool"),
}


def require(op: str, given: dtype, family: str) -> None:
    """Raise unless `given` is in the family that a table entry's `dtypes` names."""
    categories, description = _FAMILIES[family]
    if given.category not in categories:
        raise NotImplementedError(f"{op} is not implemented for {given}: it needs {description}")


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype | None = None) -> None:
        type = type or _default
        if not type.is_floating_point:
            raise TypeError(f"finfo: {type} is not a floating-point dtype; use iinfo")
        limits = ml_dtypes.finfo(type.numpy)
        self.dtype, self.bits = type.name, limits.bits
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 10.0**-limits.precision


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        if type.category != INTEGER:
            raise TypeError(f"iinfo: {type} is not an integer dtype; for floats use finfo")
        limits = np.iinfo(type.numpy)
        self.dtype, self.bits = type.name, limits.bits
        self.min, self.max = int(limits.min), int(limits.max)
