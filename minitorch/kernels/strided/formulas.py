"""A formula on the dtypes that only NumPy knows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core.buffers import AllocationError
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.elementwise import Formula


@np.errstate(all="ignore")
def evaluate(formula: Formula, args: tuple[Any, ...], requests: Requests) -> Any:
    """NumPy's own arrays are the results, which saves a pass over memory."""
    working, dtype = formula.typing.dtypes(args)

    def operand(x: Any) -> np.ndarray:
        array = x._plain_array() if isinstance(x, Tensor) else np.asarray(0 if x is None else x)
        return array.astype(working.numpy, copy=False)

    def result(function: Callable[..., Any]) -> Tensor:
        value = np.asarray(function(*operands), dtype.numpy)
        is_whole_and_new = value.shape == shape and value.base is None
        return from_array(value if is_whole_and_new else np.broadcast_to(value, shape).copy())

    try:
        operands = list(map(operand, args))
        shape = np.broadcast_shapes(*[x.shape for x in operands])
        pairs = zip(formula.functions, requests, strict=True)
        results = tuple([result(function) if asked.wanted else None for function, asked in pairs])
    except MemoryError as error:
        raise AllocationError.of(error) from None
    return results if formula.is_backward else results[0]
