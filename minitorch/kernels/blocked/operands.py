"""From tensors and write requests to the arrays that the bindings take."""

from typing import Any

import numpy as np

from minitorch.core import buffers, dtypes
from minitorch.core.buffers import FLOAT32, Blocked
from minitorch.core.layouts import wastes_blocks
from minitorch.core.requests import Request
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels import copying

# A write request as a binding takes it: the array, and whether to add to it. None skips.
NativeRequest = tuple[np.ndarray, bool] | None


def lanes_of(tensor: Tensor) -> Blocked:
    """The blocked values: as they lie, or else reordered into a temporary."""
    lanes = tensor._storage.buffer
    return lanes if type(lanes) is Blocked else buffers.to_blocked(tensor._plain_array())


def blocked(tensor: Tensor) -> np.ndarray:
    return lanes_of(tensor).array


def are_floats(tensor: Tensor) -> bool:
    """Whether it has a dtype that the kernels take for activations."""
    return tensor.dtype is dtypes.float32 or tensor.dtype is dtypes.bfloat16


def bits_of(tensor: Tensor) -> np.ndarray:
    return as_bits(blocked(tensor))


def as_bits(operand: Any) -> Any:
    """The bindings take an array of bfloat16, also in a request, as uint16."""
    if type(operand) is tuple:
        return as_bits(operand[0]), operand[1]
    is_bfloat16 = type(operand) is np.ndarray and operand.dtype.kind == "V"
    return operand.view(np.uint16) if is_bfloat16 else operand


def contiguous(tensor: Tensor) -> np.ndarray:
    array = tensor._plain_array()
    return array if array.flags.c_contiguous else copying.copied(array)


def compact(result: Tensor | None) -> Tensor | None:
    """The same tensor, made plain if it would otherwise keep a lot of padding alive."""
    if result is not None and wastes_blocks(result._shape):
        result._plain_array()
    return result


def optional(tensor: Tensor | None) -> np.ndarray | None:
    return None if tensor is None else contiguous(tensor)


def new_blocked(shape: Shape, order: Order, dtype: np.dtype = FLOAT32) -> tuple[Tensor, np.ndarray]:
    lanes = Blocked(shape, dtype, order)
    return from_blocked(lanes), lanes.array


def new_plain(
    shape: Shape, order: Order = None, dtype: np.dtype = FLOAT32
) -> tuple[Tensor, np.ndarray]:
    array = buffers.empty(shape, dtype, order)
    return from_array(array), array


def _addable(request: Request, shape: Shape, dtype: np.dtype) -> Tensor | None:
    """Only sums go straight to a target: any other may be one of the kernel's own operands."""
    target = request.target
    fits = target is not None and target._shape == shape and target.dtype.numpy == dtype
    return target if fits else None


def blocked_output(
    request: Request, shape: Shape, order: Order = None, dtype: np.dtype = FLOAT32
) -> tuple[Tensor | None, NativeRequest]:
    if not request.wanted:
        return None, None
    target = _addable(request, shape, dtype) if request.adds else None
    if target is not None and (lanes := target._blocked()):
        return target, (lanes.writable(), True)
    lanes = Blocked(shape, dtype, order)
    return from_blocked(lanes), (lanes.array, False)


def plain_output(
    request: Request, shape: Shape, seen_as: Shape | None = None, dtype: np.dtype = FLOAT32
) -> tuple[Tensor | None, NativeRequest]:
    """A contiguous output, which the binding may see in another shape."""
    if not request.wanted:
        return None, None
    target = _addable(request, shape, dtype) if request.adds else None
    if target is None or target._blocked() or not target.is_contiguous():
        array = buffers.empty(shape, dtype)
        target = from_array(array)
    else:
        array = target._plain_array()
    return target, (array if seen_as is None else array.reshape(seen_as), target is request.target)
