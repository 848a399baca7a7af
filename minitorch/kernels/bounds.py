"""Checks of a tensor's values, which on a GPU must not make the host wait."""

from collections.abc import Callable
from typing import Any

from minitorch.core import gpu, keys
from minitorch.core.tensor import Tensor
from minitorch.kernels.copying import without_repeats


def require_within(tensor: Tensor, low: Any, high: Any, error: Callable[[Any], Exception]) -> None:
    """Raise `error(value)` for a value outside [low, high]: on a GPU, when it is next read from."""

    def check(extreme: Any) -> None:
        if not low <= extreme <= high:
            raise error(extreme)

    if tensor._key & keys.META:
        return
    values = tensor._peek()
    if not values.size:
        return
    if tensor._key & keys.CUDA:
        gpu.make_current()
        values = tensor.detach().float()._look() if tensor._key & keys.HALF else values
        gpu.check_later(values.min(), check)
        gpu.check_later(values.max(), check)
    else:
        values = without_repeats(values)
        check(values.min())
        check(values.max())
