"""Lets a kernel on NumPy arrays serve an op on tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minitorch.core import shapes
from minitorch.core.buffers import AllocationError
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.storage import element_strides
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.protocol import Route

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def is_built_in(op: Op) -> bool:
    """Whether the op has a Strided kernel of ours, which writes only where it may."""
    return op.kernels.get("Strided", "").startswith("minitorch.")


def on_arrays(op: Op, kernel: Route) -> Route:
    # A user's kernel might write to an argument by mistake, behind autograd's back.
    is_trusted = is_built_in(op)

    def arrays_of(args: tuple[Any, ...]) -> tuple[Any, ...]:
        if is_trusted:
            return map_tensors(Tensor._plain_array, args)
        readers = [Tensor._plain_array if i in op.mutated else _read_only for i in range(len(args))]
        return tuple(map(map_tensors, readers, args))

    @np.errstate(all="ignore")
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        try:
            results = kernel(arrays_of(args), requests)
        except MemoryError as error:
            raise AllocationError.of(error) from None
        except ValueError as error:
            if str(error).startswith("array is too big"):  # its bytes overflow 64 bits
                raise AllocationError.of(error) from None
            raise
        if op.mutated[:1] == (0,) or not requests:
            return None
        if isinstance(results, np.generic):
            return from_array(np.asarray(results))
        operands = list(tensors_in(args))
        if not isinstance(results, tuple):
            return _as_tensor(op, results, operands)
        return tuple([None if r is None else _as_tensor(op, r, operands) for r in results])

    return route


def _read_only(tensor: Tensor) -> np.ndarray:
    array = tensor._plain_array()
    array.flags.writeable = False
    return array


def _as_tensor(op: Op, result: Any, operands: list[Tensor]) -> Tensor:
    """A new tensor must have memory of its own, and the strides that PyTorch's would have."""
    array = np.asarray(result)
    is_new = op.rule and array.base is None and array.flags.writeable  # operands come as views
    if is_new and min(array.strides, default=0) >= 0:
        return from_array(array)
    shared = [operand for operand in operands if np.may_share_memory(array, operand._plain_array())]
    if op.returns_view and shared and min(array.strides, default=0) >= 0:
        return _as_view(array, shared[0])
    order = result_order(op, array.ndim, operands)
    in_order = element_strides(array) == shapes.dense_strides(array.shape, order)
    if shared or not in_order or not array.flags.writeable:
        array = copying.copied(array, order=order)
    return from_array(array)


def result_order(op: Op, rank: int, operands: list[Tensor]) -> shapes.Order:
    if not op.follows_memory_format or rank < 4:
        return None
    return next(filter(None, [x._channels_last() for x in operands if x.ndim == rank]), None)


def _as_view(array: np.ndarray, source: Tensor) -> Tensor:
    offset = (array.ctypes.data - source.untyped_storage().data_ptr()) // array.itemsize
    return source._view(array.shape, element_strides(array), offset)
