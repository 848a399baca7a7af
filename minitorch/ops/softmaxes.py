"""Softmax along a dimension."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = ["log_softmax", "softmax"]


def _prepared(op: str, input: Tensor, dim: Any, dtype: Any) -> tuple[Tensor, int]:
    input = arguments.tensor(op, "input", input)
    return input if dtype is None else input.to(dtype), arguments.dim(op, "dim", dim, input)


@declare("function, method")
def softmax(input: Tensor, dim: Any = None, dtype: Any = None, *, axis: Any = None) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`."""
    return table._softmax(*_prepared("softmax", input, dim if axis is None else axis, dtype))


@declare("function, method")
def log_softmax(input: Tensor, dim: Any = None, dtype: Any = None, *, axis: Any = None) -> Tensor:
    """x - log(sum(exp(x))) along `dim`."""
    return table._log_softmax(
        *_prepared("log_softmax", input, dim if axis is None else axis, dtype)
    )
