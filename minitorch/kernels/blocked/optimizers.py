"""Optimizer steps: one native call updates every parameter of a group."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.tensor import Tensor

Tensors = Sequence[Tensor]


def _alike(arrays: list[Any]) -> list[np.ndarray | None] | None:
    """One parameter's arrays as contiguous ones, if they all lie in the same order."""
    first = arrays[0]
    if not first.flags.c_contiguous:
        order = sorted(range(first.ndim), key=lambda dim: -first.strides[dim])
        arrays = [None if array is None else array.transpose(order) for array in arrays]
    for array in arrays:
        if array is not None and not (array.flags.carray and array.shape == arrays[0].shape):
            return None
    return arrays


def _step(
    kernel: Callable[..., None],
    lists: Sequence[Tensors | None],
    steps: Tensors | int,
    options: tuple[Any, ...],
) -> Any:
    """`lists` holds the parameters, their gradients, and each kind of state."""
    found = []
    for position in range(len(lists[0] or ())):
        arrays = _alike(
            [None if tensors is None else tensors[position]._look() for tensors in lists]
        )
        if arrays is None:
            return NotImplemented
        found.append(arrays)
    counts = [steps] * len(found) if isinstance(steps, int) else [_advance(step) for step in steps]
    kernel(
        [(p, g, count, *state) for (p, g, *state), count in zip(found, counts, strict=True)],
        *options,
    )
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
