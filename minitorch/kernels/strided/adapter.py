"""Lets a kernel on NumPy arrays serve an op on tensors."""

from typing import Any

import numpy as np

from minitorch.core import shapes
from minitorch.core.requests import Requests
from minitorch.core.storage import element_strides
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.dispatch import Op, Route, map_tensors, tensors_in


def on_arrays(op: Op, kernel: Route) -> Route:
    @np.errstate(all="ignore")
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        results = kernel(map_tensors(Tensor._look, args), requests)
        if op.mutated[:1] == (0,) or not requests:
            return None
        if isinstance(results, np.generic):
            return from_array(np.asarray(results))
        operands = list(tensors_in(args))
        if not isinstance(results, tuple):
            return _as_tensor(op, results, operands)
        return tuple([None if r is None else _as_tensor(op, r, operands) for r in results])

    return route


def _as_tensor(op: Op, result: Any, operands: list[Tensor]) -> Tensor:
    """A new tensor must have memory of its own, and the strides that PyTorch's would have."""
    array = np.asarray(result)
    shared = [operand for operand in operands if np.may_share_memory(array, operand._look())]
    if op.returns_view and shared and min(array.strides, default=0) >= 0:
        return _as_view(array, shared[0])
    order = None
    if op.follows_memory_format and array.ndim > 3:
        orders = [operand._channels_last() for operand in operands if operand.ndim == array.ndim]
        order = next(filter(None, orders), None)
    in_order = element_strides(array) == shapes.dense_strides(array.shape, order)
    if shared or not in_order or not array.flags.writeable:
        array = copying.copied(array, order=order)
    return from_array(array)


def _as_view(array: np.ndarray, source: Tensor) -> Tensor:
    offset = (array.ctypes.data - source._storage.data_ptr()) // array.itemsize
    return source._view(array.shape, element_strides(array), offset)
