"""A spec is a tensor without its memory: shape, strides, dtype, device and layout."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from minitorch import _native
from minitorch.core import devices, dtypes, layouts, shapes
from minitorch.core.buffers import AllocationError
from minitorch.core.callbacks import callback
from minitorch.core.layouts import strided
from minitorch.core.shapes import GeometryError, Order, Shape

if TYPE_CHECKING:

    class Spec(NamedTuple):
        """Equal specs are one object. The fields with defaults follow from the others."""

        shape: Shape
        strides: Any  # a Shape. The constructor takes None for the contiguous one.
        dtype: dtypes.dtype
        device: devices.device
        layout: layouts.layout
        key: int = 0
        ndim: int = 0
        numel: int = 1
        span: int = 1  # how many elements of storage lie from the first element to the last
        is_contiguous: bool = True
        may_overlap: bool = False

else:
    Spec = _native.core.Spec


def dense(shape: Shape, dtype: dtypes.dtype, device: devices.device, order: Order = None) -> Spec:
    return Spec(
        shape, shapes.dense_strides(shape, order) if order else None, dtype, device, strided
    )


def like(
    spec: Spec, shape: Shape | None = None, dtype: dtypes.dtype | None = None, order: Order = None
) -> Spec:
    """A new dense tensor's, on the same device."""
    return dense(spec.shape if shape is None else shape, dtype or spec.dtype, spec.device, order)


def viewed(spec: Spec, shape: Shape, strides: Shape) -> Spec:
    return Spec(shape, strides, spec.dtype, spec.device, strided)


def order_of(spec: Spec) -> Order:
    """The order of dimensions that a copy should keep."""
    if spec.is_contiguous and 1 not in spec.shape:
        return None
    return shapes.common_order(spec.shape, [spec.strides])


def order_for(spec: Spec, memory_format: layouts.memory_format | None) -> Order:
    if memory_format is None or memory_format is layouts.preserve_format:
        return order_of(spec)
    return memory_format.order


def channels_last(spec: Spec) -> Order:
    """The channels-last order if it lies in that, else None."""
    if spec.ndim < 4 or spec.strides[-1] < spec.strides[1]:  # the usual case, and quick to tell
        return None
    return shapes.channels_last_order(spec.shape, spec.strides)


@callback
def impossible_geometry(shape: Shape, strides: Shape | None) -> Exception:
    strides = shapes.dense_strides(shape) if strides is None else strides
    return GeometryError(
        f"no tensor can have shape {tuple(shape)} and strides {tuple(strides)}: it takes at most "
        "64 sizes, none negative, and we can't allocate memory whose bytes overflow 64 bits"
    )


@callback
def misaligned_view(spec: Spec, offset: int) -> Exception:
    return RuntimeError(
        f"a tensor at storage offset {offset} cannot be viewed as {spec.dtype}, for it would start "
        "inside an element. clone() it first."
    )


@callback
def out_of_memory(spec: Spec | None) -> Exception:
    if spec is None:
        return AllocationError("can't allocate memory for a kernel to work in")
    return AllocationError(
        f"can't allocate memory: shape {spec.shape} of {spec.dtype.name} needs "
        f"{math.prod(spec.shape) * spec.dtype.itemsize} bytes"
    )
