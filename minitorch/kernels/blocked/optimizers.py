"""Optimizer steps: one native call updates every parameter of a group."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.tensor import Tensor

Tensors = Sequence[Tensor]


def _in_memory_order(arrays: Sequence[Any]) -> list[np.ndarray | None] | None:
    """One parameter's arrays as contiguous ones, if they all lie in the same order."""
    first = arrays[0]
    order = sorted(range(first.ndim), key=lambda dim: -first.strides[dim])
    ordered = [None if array is None else array.transpose(order) for array in arrays]
    return ordered if all(array is None or array.flags.carray for array in ordered) else None


def _step(
    kernel: Callable[..., None],
    lists: Sequence[Tensors | None],
    steps: Tensors | int,
    options: tuple[Any, ...],
) -> Any:
    """`lists` holds the parameters, their gradients, and each kind of state."""
    shapes = [parameter._shape for parameter in lists[0] or ()]
    columns: list[Any] = []
    is_contiguous = True
    for tensors in lists:
        if tensors is None:
            columns.append([None] * len(shapes))
            continue
        if [tensor._shape for tensor in tensors] != shapes:
            return NotImplemented
        columns.append([tensor._look() for tensor in tensors])
        is_contiguous &= all(array.flags.carray for array in columns[-1])
    if not is_contiguous:
        rows = [_in_memory_order(arrays) for arrays in zip(*columns, strict=True)]
        if any(row is None for row in rows):
            return NotImplemented
        columns = list(zip(*rows, strict=True))
    counts = [steps] * len(shapes) if isinstance(steps, int) else [_advance(step) for step in steps]
    kernel(list(zip(*columns[:2], counts, *columns[2:], strict=True)), *options)
    return None


def _advance(step: Tensor) -> Any:
    array = step._look()
    array[()] = count = array.item() + 1
    return count


def sgd(
    params: Tensors, gradients: Tensors, buffers: Tensors | None, first: bool, *options: Any
) -> Any:
    return _step(_native.optimizers.sgd, (params, gradients, buffers), 1 if first else 2, options)


def adam(params: Tensors, gradients: Tensors, steps: Tensors, *rest: Any) -> Any:
    return _step(_native.optimizers.adam, (params, gradients, *rest[:3]), steps, rest[3:])


def adadelta(params: Tensors, gradients: Tensors, steps: Tensors, *rest: Any) -> Any:
    return _step(_native.optimizers.adadelta, (params, gradients, *rest[:2]), steps, rest[2:])


def adagrad(
    params: Tensors, gradients: Tensors, steps: Tensors, sums: Tensors, *options: Any
) -> Any:
    return _step(_native.optimizers.adagrad, (params, gradients, sums), steps, options)


def rmsprop(params: Tensors, gradients: Tensors, steps: Tensors, *rest: Any) -> Any:
    return _step(_native.optimizers.rmsprop, (params, gradients, *rest[:3]), steps, rest[3:])
