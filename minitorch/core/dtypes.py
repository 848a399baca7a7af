"""The element types."""

import functools
import importlib
import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import gate, keys
from minitorch.core.constant import Constant

Number = bool | int | float

# Promotion never goes down this order.
BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class dtype(Constant):
    """The type of a tensor's elements."""

    def __init__(self, name: str, itemsize: int, category: int, key: int, part: str = "") -> None:
        super().__init__(name)
        # To native code, a dtype that it does not know is a row of narrower parts.
        self.element: int = _native.core.elements.index(part or name)
        self.itemsize = itemsize
        self.category = category
        self.key = key
        self.is_floating_point = category == FLOATING
        self.is_complex = category == COMPLEX
        self.is_inexact = category >= FLOATING  # so that its tensors can have gradients
        self.is_signed = not name.startswith(("uint", "bool"))

    def to_real(self) -> "dtype":
        """The dtype of a complex number's parts. Any other dtype is its own."""
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> "dtype":
        """The narrowest complex dtype that holds this one."""
        return complex128 if self.to_real() is float64 else complex64

    @functools.cached_property
    def numpy(self) -> np.dtype:
        """NumPy's dtype. Its bfloat16 comes from ml_dtypes, which takes a second to import."""
        return np.dtype(_ml_dtypes().bfloat16 if self is bfloat16 else self.name)


def _ml_dtypes() -> Any:
    return importlib.import_module("ml_dtypes")


float32 = dtype("float32", 4, FLOATING, keys.FLOAT32)
float64 = dtype("float64", 8, FLOATING, keys.FLOAT64)
float16 = dtype("float16", 2, FLOATING, keys.HALF)
bfloat16 = dtype("bfloat16", 2, FLOATING, keys.HALF)
int64 = dtype("int64", 8, INTEGER, keys.INTEGRAL)
int32 = dtype("int32", 4, INTEGER, keys.INTEGRAL)
int16 = dtype("int16", 2, INTEGER, keys.INTEGRAL)
int8 = dtype("int8", 1, INTEGER, keys.INTEGRAL)
uint8 = dtype("uint8", 1, INTEGER, keys.INTEGRAL)
bool_ = dtype("bool", 1, BOOLEAN, keys.INTEGRAL)
complex64 = dtype("complex64", 8, COMPLEX, keys.COMPLEX, "float32")
complex128 = dtype("complex128", 16, COMPLEX, keys.COMPLEX, "float64")
uint16 = dtype("uint16", 2, INTEGER, keys.INTEGRAL | keys.UNSIGNED, "uint8")
uint32 = dtype("uint32", 4, INTEGER, keys.INTEGRAL | keys.UNSIGNED, "uint8")
uint64 = dtype("uint64", 8, INTEGER, keys.INTEGRAL | keys.UNSIGNED, "uint8")

BY_NAME = {d.name: d for d in list(globals().values()) if isinstance(d, dtype)}


class _FromNumpy(dict[np.dtype, dtype]):
    def __missing__(self, numpy_dtype: np.dtype) -> dtype:
        if not is_supported(numpy_dtype):
            raise TypeError(
                f"can't convert an array of type {numpy_dtype} to a tensor. The supported types "
                f"are {', '.join(BY_NAME)}: convert it with astype()."
            )
        return self.setdefault(numpy_dtype, BY_NAME[numpy_dtype.name])


FROM_NUMPY = _FromNumpy({d.numpy: d for d in BY_NAME.values() if d is not bfloat16})


def is_supported(numpy_dtype: np.dtype) -> bool:
    return numpy_dtype.isnative and numpy_dtype.name in BY_NAME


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
    gate.forget_plans()


def of_number(value: complex) -> dtype:
    """The dtype that a Python number has when nothing else decides."""
    if isinstance(value, complex):
        return _default.to_complex()
    return bool_ if isinstance(value, bool) else int64 if isinstance(value, int) else _default


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The smallest dtype of the higher category that holds both."""
    if type1.is_complex or type2.is_complex:
        return promote_types(type1.to_real(), type2.to_real()).to_complex()
    if type1.category != type2.category:
        return type1 if type1.category > type2.category else type2
    if type1 is not type2 and (type1.key | type2.key) & keys.UNSIGNED:
        raise RuntimeError(
            f"Promotion for uint16, uint32, uint64 types is not supported, but got {type1} and "
            f"{type2}. Convert one, as with long()."
        )
    if type1 is type2 or type1.itemsize > type2.itemsize:
        return type1
    if type1.itemsize < type2.itemsize:
        return type2
    return float32 if type1.is_floating_point else int16  # float16 | bfloat16, or int8 | uint8


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether an op may write a result of one dtype into a tensor of the other."""
    return from_.category <= to.category


def holds(kind: dtype, value: Any) -> bool:
    """Whether a number lies within a dtype's range. Floats hold inf and NaN, and bool anything."""
    if isinstance(value, complex) and kind is not bool_:
        return holds(kind, value.real) and (
            holds(kind, value.imag) if kind.is_complex else not value.imag
        )
    if kind is bool_ or 0 <= value <= 127:
        return True
    if kind.is_inexact:
        return abs(value) <= 127 or not finfo(kind).max < abs(value) < math.inf
    count = 256**kind.itemsize
    lowest = -count // 2 if kind.is_signed else 0
    return lowest <= value <= lowest + count - 1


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
    """The limits of a floating-point dtype, or of the parts of a complex one."""

    def __init__(self, type: Any = None) -> None:
        type = float64 if type in (float, complex) else (type or _default).to_real()
        if not type.is_floating_point:
            raise TypeError(f"finfo: {type} is not a floating-point dtype; use iinfo")
        library = np if hasattr(np, type.name) else _ml_dtypes()
        limits = library.finfo(getattr(library, type.name))
        self.dtype, self.bits = type.name, limits.bits
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 10.0**-limits.precision

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        limits = ", ".join(f"{name}={getattr(self, name):g}" for name in names)
        return f"finfo({limits}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: Any) -> None:
        type = int64 if type is int else type
        if type.category != INTEGER:
            raise TypeError(f"iinfo: {type} is not an integer dtype; for floats use finfo")
        limits = np.iinfo(type.numpy)
        self.dtype, self.bits = type.name, limits.bits
        self.min, self.max = int(limits.min), int(limits.max)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
