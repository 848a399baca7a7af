"""Whether tensors are equal or close, and which elements are of some kind."""

import math

from minitorch.core.dtypes import Number
from minitorch.core.promotion import comparison_type
from minitorch.core.tensor import Tensor
from minitorch.ops.declaration import declare
from minitorch.ops.exchange import as_tensor
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float

__all__ = ["allclose", "equal", "isclose", "isin", "isneginf", "isposinf"]


@declare("function, method, out")
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and the same elements."""
    return input._shape == other._shape and bool(table.eq(input, other).all())


@declare("function, method, out")
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where |input - other| <= atol + rtol * |other|. An infinity is close only to itself."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"isclose: {input.dtype} did not match {other.dtype}. Convert one.")
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"isclose: rtol ({rtol}) and atol ({atol}) must not be negative")
    close = input == other
    if equal_nan:
        close |= input.isnan() & other.isnan()
    if not rtol and not atol:
        return close
    input, other = as_float(input.detach()), as_float(other.detach())
    error = (input - other).abs()
    return close | (error.isfinite() & (error <= atol + (rtol * other).abs()))


@declare("function, method")
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@declare("function, method, out")
def isposinf(input: Tensor) -> Tensor:
    """Where the element is plus infinity."""
    return input >= math.inf


@declare("function, method, out")
def isneginf(input: Tensor) -> Tensor:
    """Where the element is minus infinity."""
    return input <= -math.inf


@declare("function, out")
def isin(
    elements: Tensor | Number,
    test_elements: Tensor | Number,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Whether each of `elements` is among `test_elements`."""
    dtype = comparison_type("isin", elements, test_elements)
    device = next((x.device for x in (elements, test_elements) if isinstance(x, Tensor)), None)
    wanted = as_tensor(elements, dtype, device).detach()
    known = as_tensor(test_elements, dtype, device).detach().flatten().sort().values
    first, end = (table._searchsorted(known, wanted, right) for right in (False, True))
    found = (first < end) & ~wanted.isnan()
    return ~found if invert else found
