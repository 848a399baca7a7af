"""Copies and casts that leave each side in the format that it has."""

import warnings
from collections.abc import Sequence

import numpy as np

from minitorch.core import buffers, dtypes, keys, layouts, shapes, specs, steps
from minitorch.core.buffers import FLOAT32, AllocationError, Blocked
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.rules import copies as rules


def _castable(source: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats wrap around in a small integer. NumPy would make 0 of a bfloat16 (kind "V") that does
    not fit, and on Arm of some negative floats in a uint8.
    """
    if source.dtype.kind == "c" and dtype.kind not in "cb":
        warnings.warn("Casting complex values to real discards the imaginary part", stacklevel=2)
        source = source.real
    if source.dtype.kind == "V" and dtype.kind in "iu":
        source = source.astype(FLOAT32)
    wraps = source.dtype.kind == "f" and dtype.kind == "u" and dtype.itemsize < 8
    return source.astype(np.int64) if wraps else source


def cast(source: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy in `dtype`, whose dimensions lie in the same order."""
    try:
        with np.errstate(all="ignore"):
            copy = _castable(source, dtype).astype(dtype)
    except MemoryError as error:
        raise AllocationError.of(error) from None
    # NumPy may put a dimension of size 1 innermost, and one channel would then seem to be last.
    return copy.ravel().reshape(copy.shape) if 1 in copy.shape and copy.flags.c_contiguous else copy


def copy_array(target: np.ndarray, source: np.ndarray) -> None:
    """`target[...] = source`, with C's casts and without NumPy's warnings about them."""
    if source.dtype == target.dtype or buffers.suits_steps(target, source):
        return buffers.copy(target, source)
    with np.errstate(all="ignore"):
        return buffers.copy(target, _castable(source, target.dtype))


def copied(source: np.ndarray, dtype: np.dtype | None = None, order: Order = None) -> np.ndarray:
    target = buffers.empty(source.shape, source.dtype if dtype is None else dtype, order)
    copy_array(target, source)
    return target


def without_repeats(array: np.ndarray) -> np.ndarray:
    """A view with size 1 in each dimension that `expand` has grown."""
    if all(array.strides):
        return array
    return array[tuple([slice(None) if stride else slice(1) for stride in array.strides])]


def order_for(tensor: Tensor, memory_format: layouts.memory_format | None) -> Order:
    return specs.order_for(tensor._spec, memory_format)


def converted(tensor: Tensor, dtype: dtypes.dtype, order: Order) -> Tensor:
    """A strided copy in the same format."""
    source = tensor._blocked()
    if source is None:
        return from_array(copied(tensor._plain_array(), dtype.numpy, order))
    target = Blocked(source.shape, dtype.numpy, order)
    _copy_lanes(target, source)
    return from_blocked(target)


def assign(target: Tensor, source: Tensor) -> None:
    """Write `source`, broadcast, into `target`."""
    blocked = target._blocked()
    if blocked is None:
        copy_array(target._plain_array(), source._plain_values())
        return
    lanes = source._blocked()
    if lanes is None or lanes.shape != blocked.shape:
        lanes = buffers.to_blocked(np.broadcast_to(source._plain_values(), blocked.shape))
    _copy_lanes(blocked, lanes)


def _copy_lanes(target: Blocked, source: Blocked) -> None:
    if (target.values._key | source.values._key) & keys.NUMPY_ONLY:
        return copy_array(target.writable(), source.array)
    return steps.copy(target.written(), source.values)


def fill(target: np.ndarray, value: Tensor | Number) -> None:
    source = value._plain_array() if isinstance(value, Tensor) else np.asarray(value)
    copy_array(target, cast(source, target.dtype))


def joined(tensors: Sequence[Tensor], dim: int) -> tuple[Shape, Order]:
    spec = rules.cat([tensor._spec for tensor in tensors], dim)
    return spec.shape, shapes.order_with(spec.shape, spec.strides)
