"""A formula, and its NumPy twin: for integers in blocks, and for the formulas of users' tables.

It runs on blocked data as it lies, for a blocked array broadcasts like any other.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes, shapes, trace
from minitorch.core.buffers import AllocationError, Blocked
from minitorch.core.layouts import BLOCK
from minitorch.core.requests import Request, Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array, from_blocked
from minitorch.kernels import copying
from minitorch.rules.pointwise import Typing, result_order

# One output: the tensor to return, its values in the call's format, and whether to add to it.
Output = tuple[Tensor, Tensor, bool]


class Formula:
    """One formula, or all the derivatives of one, which take the gradient as their first operand.

    `has_mask` says that the derivative is `where(result <= 0, 0, grad)`, which needs only one bit
    of each result.
    """

    def __init__(
        self,
        typing: Typing,
        functions: Sequence[Callable[..., Any]],
        loop: str | None,
        is_backward: bool = False,
        has_mask: bool = False,
    ) -> None:
        self.name, self.functions, self.is_backward = typing.name, functions, is_backward
        self.typing, self.has_mask = typing, has_mask
        self.loop = None if loop is None else _native.steps.find_loop(loop)

    def run(self, args: tuple[Any, ...], requests: Requests) -> Any:
        tensors = [a for a in args if isinstance(a, Tensor)]
        shape = tensors[0]._shape if tensors else ()
        if any(tensor._shape != shape for tensor in tensors[1:]):
            shape = shapes.broadcast(self.name, *(tensor._shape for tensor in tensors))
        working, dtype = self.typing.dtypes(args)
        if requests[0].kind == "inplace" and not self.is_backward:
            blocked = args[0]._is_blocked
        else:
            blocked = any(_has_lanes_for(tensor, shape) for tensor in tensors)

        operands = [
            _operand(a, shape, blocked) if isinstance(a, Tensor) else 0 if a is None else a
            for a in args
        ]
        outputs = [_output(request, tensors, shape, dtype, blocked) for request in requests]
        real_lanes = _real_lanes(shape) if blocked and shape[1] % BLOCK else None
        trace.name_algorithm("numpy", backend="strided")
        try:
            self._run_numpy(operands, outputs, real_lanes, working.numpy)
        except MemoryError as error:
            raise AllocationError.of(error) from None
        results = tuple([output and output[0] for output in outputs])
        return results if self.is_backward else results[0]

    @np.errstate(all="ignore")
    def _run_numpy(
        self,
        operands: list[Any],
        outputs: list[Output | None],
        real_lanes: np.ndarray | None,
        working: np.dtype,
    ) -> None:
        operands = [x._plain_array() if isinstance(x, Tensor) else x for x in operands]
        operands = [np.asarray(operand).astype(working, copy=False) for operand in operands]
        if real_lanes is not None and working.kind in "iu":  # a padding lane is no zero divisor
            operands = [np.where(real_lanes, operand, 1) for operand in operands]
        for function, output in zip(self.functions, outputs, strict=True):
            if output:
                value = np.asarray(function(*operands))
                _store(value if real_lanes is None else np.where(real_lanes, value, False), output)


def _real_lanes(shape: Shape) -> np.ndarray:
    """True for a channel and False for padding, shaped to broadcast."""
    lanes = np.arange(-(-shape[1] // BLOCK) * BLOCK) < shape[1]
    return lanes.reshape(-1, *[1] * (len(shape) - 2), BLOCK)


def _has_lanes_for(tensor: Tensor, shape: Shape) -> bool:
    """Whether its storage is blocked, on the channels of a result of this shape."""
    if not tensor._is_blocked:
        return False
    return len(tensor._shape) == len(shape) and tensor._shape[1] == shape[1]


def _operand(tensor: Tensor, shape: Shape, blocked: bool) -> Tensor:
    """Plain values that broadcast against the result's, whether that is plain or blocked."""
    lanes = tensor._blocked()
    if not blocked:
        return from_array(tensor._plain_values()) if lanes else tensor
    if lanes and _has_lanes_for(tensor, shape):
        return lanes.values
    if lanes and len(lanes.shape) == len(shape):  # one channel, against many
        return from_array(lanes.array[..., :1])
    plain = copying.without_repeats(tensor._plain_values())
    plain = plain[(None,) * (len(shape) - plain.ndim) + (...,)]
    if plain.shape[1] == 1:
        return from_array(plain[..., None])
    if math.prod(plain.shape[2:]) != 1:
        return buffers.to_blocked(plain).values
    per_channel = Blocked(plain.shape, plain.dtype)  # only padded, as a bias is: no reorder
    buffers.pack(plain, per_channel)
    return per_channel.values


def _output(
    request: Request, operands: list[Tensor], shape: Shape, dtype: dtypes.dtype, blocked: bool
) -> Output | None:
    if not request.wanted:
        return None
    target = request.target
    if target is not None and target._shape == shape and target.dtype is dtype:
        lanes = target._blocked()
        if bool(lanes) == blocked:
            return target, lanes.written() if lanes else target, request.adds
    order = result_order([x._spec for x in operands], shape)
    if blocked:
        lanes = Blocked(shape, dtype.numpy, order)
        return from_blocked(lanes), lanes.values, False
    result = from_array(buffers.empty(shape, dtype.numpy, order))
    return result, result, False


def _store(value: np.ndarray, output: Output) -> None:
    array, adds = output[1]._plain_array(), output[2]
    if adds:
        with np.errstate(all="ignore"):
            value = value + array
    copying.copy_array(array, value)
