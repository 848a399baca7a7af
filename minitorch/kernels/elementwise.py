"""A formula on blocked data, and the formulas of users' tables.

Floats take the formula's native loop if it has one, and all else its NumPy twin. Either runs on
blocked data as it lies, for a blocked array broadcasts like any other.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes, shapes, trace
from minitorch.core.buffers import FLOAT32, AllocationError, Blocked
from minitorch.core.layouts import BLOCK
from minitorch.core.requests import Request, Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels import copying
from minitorch.kernels.blocked import chains
from minitorch.kernels.blocked.operands import new_blocked, new_plain
from minitorch.rules.pointwise import Typing, result_order

# One output: the tensor to return, its array in the call's format, and whether to add to it.
Output = tuple[Tensor, np.ndarray, bool]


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
        self.loop = None if loop is None else _native.elementwise.find(loop)
        self.is_chained = bool(loop) and typing.result != "bool" and typing.accepts != "integral"

    def run(self, args: tuple[Any, ...], requests: Requests) -> Any:
        if self.is_chained and isinstance(args[0], Tensor) and args[0]._is_blocked:
            assert self.loop is not None
            on_blocked = chains.backward if self.is_backward else chains.forward
            if (result := on_blocked(self.loop, self.has_mask, args, requests)) is not None:
                return result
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
            _as_array(a, shape, blocked) if isinstance(a, Tensor) else 0 if a is None else a
            for a in args
        ]
        outputs = [_output(request, tensors, shape, dtype, blocked) for request in requests]
        real_lanes = _real_lanes(shape, blocked)
        if self.loop is not None and working.is_floating_point:
            native = [output and output[1:] for output in outputs]
            _native.elementwise.map(self.loop, operands, native, real_lanes, working.name)
        else:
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
        operands = [np.asarray(operand).astype(working, copy=False) for operand in operands]
        if real_lanes is not None and working.kind in "iu":  # a padding lane is no zero divisor
            operands = [np.where(real_lanes, operand, 1) for operand in operands]
        for function, output in zip(self.functions, outputs, strict=True):
            if output:
                value = np.asarray(function(*operands))
                _store(value if real_lanes is None else np.where(real_lanes, value, False), output)


def _has_lanes_for(tensor: Tensor, shape: Shape) -> bool:
    """Whether its storage is blocked, on the channels of a result of this shape."""
    if not tensor._is_blocked:
        return False
    return len(tensor._shape) == len(shape) and tensor._shape[1] == shape[1]


def _as_array(tensor: Tensor, shape: Shape, blocked: bool) -> np.ndarray:
    """An array that broadcasts against the result's, whether that is plain or blocked."""
    if not blocked:
        return tensor._plain_values()
    lanes = tensor._blocked()
    if lanes and _has_lanes_for(tensor, shape):
        return lanes.array
    if lanes and len(lanes.shape) == len(shape):  # one channel, against many
        return lanes.array[..., :1]
    plain = copying.without_repeats(tensor._plain_values())
    plain = plain[(None,) * (len(shape) - plain.ndim) + (...,)]
    if plain.shape[1] == 1:
        return plain[..., None]
    if math.prod(plain.shape[2:]) != 1:
        return buffers.to_blocked(plain).array
    per_channel = Blocked(plain.shape, plain.dtype)  # only padded, as a bias is: no reorder
    buffers.pack(plain, per_channel)
    return per_channel.array


def _output(
    request: Request, operands: list[Tensor], shape: Shape, dtype: dtypes.dtype, blocked: bool
) -> Output | None:
    if not request.wanted:
        return None
    target = request.target
    if target is not None and target._shape == shape and target.dtype is dtype:
        lanes = target._blocked()
        if bool(lanes) == blocked:
            return target, lanes.writable() if lanes else target._plain_array(), request.adds
    new = new_blocked if blocked else new_plain
    return *new(shape, result_order([x._spec for x in operands], shape), dtype.numpy), False


def _real_lanes(shape: Shape, blocked: bool) -> np.ndarray | None:
    """1 for a channel and 0 for padding, shaped to broadcast. None if there is no padding."""
    return _lane_mask(shape[1], len(shape)) if blocked and shape[1] % BLOCK else None


@functools.lru_cache(maxsize=256)
def _lane_mask(channels: int, rank: int) -> np.ndarray:
    lanes = np.arange(-(-channels // BLOCK) * BLOCK) < channels
    return lanes.astype(FLOAT32).reshape(-1, *[1] * (rank - 2), BLOCK)


def _store(value: np.ndarray, output: Output) -> None:
    _, array, adds = output
    if adds:
        with np.errstate(all="ignore"):
            value = value + array
    copying.copy_array(array, value)
