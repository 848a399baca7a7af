"""Every `elementwise` entry on the GPU: promotes, broadcasts, and serves the write requests."""

from typing import Any

from minitorch.core import keys, shapes
from minitorch.core.gpu_storage import new_on_gpu
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels.cuda import copies, elementwise
from minitorch.kernels.elementwise import Formula
from minitorch.rules.pointwise import result_order


def run(formula: Formula, args: tuple[Any, ...], requests: Requests) -> Any:
    tensors = [a for a in args if isinstance(a, Tensor) and a._key & keys.CUDA]
    shape = tensors[0]._shape
    if any(tensor._shape != shape for tensor in tensors[1:]):
        shape = shapes.broadcast(formula.name, *(tensor._shape for tensor in tensors))
    working, dtype = formula.typing.dtypes(args)
    order = result_order([tensor._spec for tensor in tensors], shape)

    results: list[Tensor | None] = [None] * len(requests)
    outputs: list[Any] = [None] * len(requests)
    for position, request in enumerate(requests):
        target = request.target
        if target is not None and can_hold(target, shape, dtype):
            results[position], outputs[position] = target, (target._plain_array(), request.adds)
        elif request.wanted:
            results[position] = new = new_on_gpu(shape, dtype.numpy, order)
            outputs[position] = (new._plain_array(), False)
    operands = [0 if a is None else copies.array_or_number(a) for a in args]
    elementwise.map(formula, operands, outputs, working.numpy)
    return tuple(results) if formula.is_backward else results[0]


def can_hold(target: Tensor, shape: shapes.Shape, dtype: Any) -> bool:
    return target._key == dtype.key | keys.CUDA and target._shape == shape and target.dtype is dtype
