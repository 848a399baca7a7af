"""The kernel of every `elementwise` entry: promotes, broadcasts, and runs the formula.

float32 and the 16-bit floats take the formula's native loop, other dtypes its NumPy twin. Either
runs on blocked data as it lies, for a blocked array broadcasts like any other.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers, dtypes, keys, shapes, trace
from minitorch.core.buffers import FLOAT32, AllocationError, Blocked
from minitorch.core.layouts import BLOCK
from minitorch.core.promotion import comparison_type, require_modular, require_within, result_type
from minitorch.core.requests import WRITE_ONE, Request, Requests
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.blocked import chains
from minitorch.kernels.blocked.operands import new_blocked, new_plain

_map_contiguous = _native.elementwise.map_contiguous

# One output: the tensor to return, its array in the call's format, and whether to add to it.
Output = tuple[Tensor, np.ndarray, bool]


class Formula:
    """One formula, or all the derivatives of one, which take the gradient as their first operand.

    `promoted` says which operands decide the dtype; `result` and `accepts` are the table's rules.
    `has_mask` says that the derivative is `where(result <= 0, 0, grad)`, which needs only one bit
    of each result.
    """

    def __init__(
        self,
        name: str,
        functions: Sequence[Callable[..., Any]],
        loop: str | None,
        promoted: tuple[int, ...] = (0,),
        result: str = "promoted",
        accepts: str = "all",
        is_backward: bool = False,
        has_mask: bool = False,
    ) -> None:
        self.name, self.functions, self.is_backward = name, functions, is_backward
        self.promoted, self.result, self.accepts = promoted, result, accepts
        self.has_mask = has_mask
        self.loop = None if loop is None else _native.elementwise.find(loop)

    def run(self, args: tuple[Any, ...], requests: Requests) -> Any:
        """Planning costs more than a small tensor's arithmetic, so common cases go without."""
        if self.loop is not None:
            if isinstance(args[0], Tensor) and args[0]._array is None:
                on_blocked = chains.backward if self.is_backward else chains.forward
                if (result := on_blocked(self.loop, self.has_mask, args, requests)) is not None:
                    return result
            if requests is WRITE_ONE:
                arrays = [a._array if isinstance(a, Tensor) else a for a in args]
                if (result := _map_contiguous(self.loop, arrays)) is not None:
                    return from_array(result)
            if isinstance(args[0], Tensor) and (results := self._run_contiguous(args, requests)):
                return tuple(results) if self.is_backward else results[0]
        return self._run_planned(args, requests)

    def _run_contiguous(self, args: tuple[Any, ...], requests: Requests) -> list[Any] | None:
        """The results, or None unless all tensors are float32, contiguous and of one shape."""
        shape = args[0]._shape
        operands = []
        for operand in args:
            if not isinstance(operand, Tensor):
                operands.append(0 if operand is None else operand)
            elif (array := _if_contiguous(operand, shape)) is not None:
                operands.append(array)
            else:
                return None
        results: list[Tensor | None] = [None] * len(requests)
        outputs: list[tuple[np.ndarray, bool] | None] = [None] * len(requests)
        for position, request in enumerate(requests):
            target = request.target
            if target is not None and (array := _if_contiguous(target, shape)) is not None:
                results[position], outputs[position] = target, (array, request.adds)
            elif request.wanted:
                results[position], array = new_plain(shape)
                outputs[position] = (array, False)
        _native.elementwise.map(self.loop, operands, outputs, None)
        return results

    def _run_planned(self, args: tuple[Any, ...], requests: Requests) -> Any:
        tensors = [a for a in args if isinstance(a, Tensor)]
        shape = tensors[0]._shape if tensors else ()
        if any(tensor._shape != shape for tensor in tensors[1:]):
            shape = shapes.broadcast(self.name, *(tensor._shape for tensor in tensors))
        working, dtype = self.dtypes(args)
        if requests[0].kind == "inplace" and not self.is_backward:
            check_target(f"{self.name}_", args[0], shape, dtype)
            blocked = args[0]._blocked() is not None
        else:
            blocked = any(_has_lanes_for(tensor, shape) for tensor in tensors)

        operands = [
            _as_array(a, shape, blocked) if isinstance(a, Tensor) else 0 if a is None else a
            for a in args
        ]
        outputs = [_output(request, tensors, shape, dtype, blocked) for request in requests]
        real_lanes = _real_lanes(shape, blocked)
        if self.loop is not None and working is dtypes.float32:
            self._run_native(operands, outputs, real_lanes)
        else:
            trace.name_algorithm("numpy", backend="strided")
            try:
                self._run_numpy(operands, outputs, real_lanes, working.numpy)
            except MemoryError as error:
                raise AllocationError.of(error) from None
        results = tuple([output and output[0] for output in outputs])
        return results if self.is_backward else results[0]

    def dtypes(self, args: tuple[Any, ...]) -> tuple[dtypes.dtype, dtypes.dtype]:
        """The dtype to compute in, and the result's."""
        dtype = result_type(*[args[position] for position in self.promoted])
        if self.result == "float" and not dtype.is_floating_point:
            dtype = dtypes.get_default_dtype()
        elif self.result == "number" and dtype is dtypes.bool_:
            dtype = dtypes.int64
        if self.accepts != "all":
            dtypes.require(self.name, dtype, self.accepts)
        if self.result == "bool":
            is_integer = dtype.category == dtypes.INTEGER
            return comparison_type(self.name, *args) if is_integer else dtype, dtypes.bool_
        if not dtype.is_floating_point and any(type(a) is float and a % 1 for a in args):
            raise RuntimeError(f"{self.name}: {dtype} tensors cannot take a fractional argument")
        if dtype.category == dtypes.INTEGER:
            given = [a for a in args if a is not None]
            if self.result == "modular":
                require_modular(self.name, dtype, given, as_bits=self.accepts == "integral")
            else:
                require_within(self.name, dtype, given)
        return dtypes.float32 if dtype.key & keys.HALF else dtype, dtype

    def _run_native(
        self, operands: list[Any], outputs: list[Output | None], real_lanes: np.ndarray | None
    ) -> None:
        for position, operand in enumerate(operands):
            if isinstance(operand, np.ndarray) and operand.dtype != FLOAT32:
                operands[position] = copying.copied(operand, FLOAT32)
        direct = [
            output and (output[1:] if output[1].dtype == FLOAT32 else _wide_buffer(output[1]))
            for output in outputs
        ]
        _native.elementwise.map(self.loop, operands, direct, real_lanes)
        for output, written in zip(outputs, direct, strict=True):
            if output and written and written[0] is not output[1]:
                _store(written[0], output)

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


def check_target(op: str, target: Tensor, shape: Shape, dtype: dtypes.dtype) -> None:
    """Refuse to write a result over a tensor that cannot hold it."""
    if target._shape != shape:
        raise RuntimeError(
            f"{op}: output with shape {list(target._shape)} doesn't match the broadcast shape "
            f"{list(shape)}. Use the out-of-place op."
        )
    if not dtypes.can_cast(dtype, target.dtype):
        raise RuntimeError(
            f"{op}: result type {dtype} can't be cast to the desired output type {target.dtype}. "
            "Use the out-of-place op, or convert the tensor first."
        )


def _if_contiguous(tensor: Tensor, shape: Shape) -> np.ndarray | None:
    if tensor._shape != shape or tensor.dtype is not dtypes.float32:
        return None
    array = tensor._array
    return array if array is not None and array.flags.c_contiguous else None


def _has_lanes_for(tensor: Tensor, shape: Shape) -> bool:
    """Whether its storage is blocked, on the channels of a result of this shape."""
    if tensor._array is not None or tensor._blocked() is None:
        return False
    return len(tensor._shape) == len(shape) and tensor._shape[1] == shape[1]


def _as_array(tensor: Tensor, shape: Shape, blocked: bool) -> np.ndarray:
    """An array that broadcasts against the result's, whether that is plain or blocked."""
    if not blocked:
        return tensor._peek()
    lanes = tensor._blocked()
    if lanes and _has_lanes_for(tensor, shape):
        return lanes.array
    if lanes and len(lanes.shape) == len(shape):  # one channel, against many
        return lanes.array[..., :1]
    plain = copying.without_repeats(tensor._peek())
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
            return target, lanes.writable() if lanes else target._look(), request.adds
    new = new_blocked if blocked else new_plain
    return *new(shape, result_order(operands, shape), dtype.numpy), False


def result_order(operands: list[Tensor], shape: Shape) -> Order:
    """A result lies in memory as its operands do."""
    if len(shape) < 2 or all(operand.is_contiguous() for operand in operands):
        return None
    aligned = []
    for operand in operands:
        missing = len(shape) - len(operand._shape)
        steps = zip(operand._shape, operand._strides(), shape[missing:], strict=True)
        aligned.append((0,) * missing + tuple(step * (size == full) for size, step, full in steps))
    return shapes.common_order(shape, aligned)


def _real_lanes(shape: Shape, blocked: bool) -> np.ndarray | None:
    """1 for a channel and 0 for padding, shaped to broadcast. None if there is no padding."""
    return _lane_mask(shape[1], len(shape)) if blocked and shape[1] % BLOCK else None


@functools.lru_cache(maxsize=256)
def _lane_mask(channels: int, rank: int) -> np.ndarray:
    lanes = np.arange(-(-channels // BLOCK) * BLOCK) < channels
    return lanes.astype(FLOAT32).reshape(-1, *[1] * (rank - 2), BLOCK)


def _wide_buffer(like: np.ndarray) -> tuple[np.ndarray, bool]:
    return buffers.empty(like.shape), False


def _store(value: np.ndarray, output: Output) -> None:
    _, array, adds = output
    if adds:
        with np.errstate(all="ignore"):
            value = value + array
    copying.copy_array(array, value)
