"""Comparing tensors in tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops.precision import doubled

__all__ = ["assert_close"]

_TOLERANCES = {  # (rtol, atol); other dtypes must be equal
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_NUMBER = bool | int | float | complex | np.generic


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless |actual - expected| <= atol + rtol * |expected| everywhere.

    Takes tensors, arrays, numbers, and sequences and mappings of them. The default tolerances
    follow the dtype.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError(f"assert_close takes both tolerances or neither, but got {rtol=}, {atol=}")
    checks = {"device": check_device, "dtype": check_dtype, "layout": check_layout}
    attributes = ["shape", *(name for name, wanted in checks.items() if wanted)]
    given = None if rtol is None or atol is None else (rtol, atol)
    for a, e, path in _leaves(actual, expected, ""):
        a, e = _as_tensors(a, e, allow_subclasses)
        fault = _other_kind(a, e, attributes, check_stride) or _other_values(a, e, given, equal_nan)
        if fault:
            fault += f"\nThis is item {path}." if path else ""
            raise AssertionError(msg(fault) if callable(msg) else msg or fault)


def _leaves(actual: Any, expected: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    pair = actual, expected
    if all(isinstance(side, Sequence) and not isinstance(side, str) for side in pair):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{path} differ: {len(actual)} != {len(expected)}")
        keys: Any = range(len(actual))
    elif all(isinstance(side, Mapping) for side in pair):
        if odd := actual.keys() ^ expected.keys():
            raise AssertionError(f"Only one of the mappings{path} has the keys {odd}")
        keys = actual.keys()
    else:
        if actual is not None or expected is not None:
            yield actual, expected, path
        return
    for key in keys:
        yield from _leaves(actual[key], expected[key], f"{path}[{key!r}]")


def _as_tensors(actual: Any, expected: Any, allow_subclasses: bool) -> list[Tensor]:
    pair = actual, expected
    if allow_subclasses or type(actual) is type(expected):
        if all(isinstance(side, Tensor) for side in pair):
            return [side.detach() for side in pair]
        if all(isinstance(side, np.ndarray) for side in pair):
            return [ops.tensor(side, device="cpu") for side in pair]
    if all(isinstance(side, _NUMBER) for side in pair):
        return [ops.tensor(np.array(side, _number_type(side)), device="cpu") for side in pair]
    raise TypeError(
        f"assert_close cannot compare a {type(actual).__name__} with a {type(expected).__name__}"
    )


def _number_type(number: Any) -> type:
    return type(number.item() if isinstance(number, np.generic) else number)


def _other_kind(actual: Tensor, expected: Tensor, attributes: list[str], strides: bool) -> str:
    for name in attributes:
        if getattr(actual, name) != getattr(expected, name):
            return f"The {name}s differ: {getattr(actual, name)} != {getattr(expected, name)}"
    if strides and actual.stride() != expected.stride():
        return f"The strides differ: {actual.stride()} != {expected.stride()}"
    return ""


def _other_values(
    actual: Tensor, expected: Tensor, given: tuple[float, float] | None, equal_nan: bool
) -> str:
    defaults = [_TOLERANCES.get(side.dtype.to_real(), (0, 0)) for side in (actual, expected)]
    rtol, atol = given or map(max, *defaults)
    a, e = (doubled(side.to_dense()).numpy(force=True) for side in (actual, expected))
    with np.errstate(all="ignore"):
        wrong = ~np.isclose(a, e, rtol, atol, equal_nan)
        if not (rtol or atol or actual.dtype.is_inexact or expected.dtype.is_inexact):
            # float64 rounds large ints
            wrong = (actual.to_dense().cpu() != expected.to_dense().cpu()).numpy()
        absolute = np.where(wrong, np.abs(a - e), 0)
        relative = np.where(wrong, absolute / np.abs(e), 0)
    if not wrong.any():
        return ""
    lines = [f"The values are not close. Mismatched elements: {wrong.sum()} / {wrong.size}"]
    for kind, gaps, allowed in (("absolute", absolute, atol), ("relative", relative, rtol)):
        index = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
        lines.append(f"Greatest {kind} difference: {gaps[index]} at {index}; {allowed} is allowed")
    return "\n".join(lines)
