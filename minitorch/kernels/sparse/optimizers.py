"""Optimizer steps that touch only the rows of a sparse gradient."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.buffers import FLOAT32
from minitorch.core.nested import tensors_in
from minitorch.core.tensor import Tensor
from minitorch.kernels.protocol import Op
from minitorch.kernels.sparse import coo, structure


def _only(args: tuple[Any, ...], sparse: bool) -> tuple[Any, ...]:
    """A step's arguments, for the parameters whose gradients are, or are not, sparse."""
    chosen = [i for i, gradient in enumerate(args[1]) if gradient.is_sparse == sparse]
    return tuple([[a[i] for i in chosen] if isinstance(a, Sequence) else a for a in args])


def _step_dense(op: Op, args: tuple[Any, ...]) -> None:
    dense = _only(args, sparse=False)
    tensors = list(tensors_in(dense))
    if any(tensor.is_sparse for tensor in tensors):  # state from when the gradient was sparse
        op.kernel("Composite")(*dense)
    elif tensors:
        op.compute(*dense, ())


class _Update:
    """A gradient's coalesced rows, and the tables that they update."""

    def __init__(self, gradient: Tensor, *tables: Tensor) -> None:
        sparse_dim = len(coo.parts(gradient).indices)
        self.rows, self.gradient = coo.coalesced(gradient, coo.working_dtype(gradient.dtype))
        self.arrays = [table._plain_array() for table in tables]
        self.subscript = tuple(coo.indices_of(self.rows, gradient._shape[:sparse_dim]))
        self.native: list[np.ndarray] = []
        if all(array.dtype == FLOAT32 and array.flags.carray for array in self.arrays):
            param, *state = (coo.as_table(array, sparse_dim) for array in self.arrays)
            self.native = [param, self.rows, coo.as_table(self.gradient), *state]

    def read(self) -> list[np.ndarray]:
        return [array[self.subscript].astype(self.gradient.dtype) for array in self.arrays]

    def write(self, *rows: np.ndarray) -> None:
        for array, values in zip(self.arrays, rows, strict=True):
            array[self.subscript] = values


def _add_scaled(param: Tensor, sparse: Tensor, scale: float) -> None:
    update = _Update(sparse, param)
    if update.native:
        _native.rows.scatter_add(*update.native, scale)
    else:
        update.write(update.read()[0] + scale * update.gradient)


def _accelerate(velocity: Tensor, decay: float, gradient: Tensor, scale: float) -> None:
    """velocity = decay * velocity + scale * gradient. Its rows, which are many, stay sorted."""
    dtype = coo.working_dtype(gradient.dtype)
    (rows, values), (touched, change) = (coo.coalesced(x, dtype) for x in (velocity, gradient))
    places = np.searchsorted(rows, touched)
    is_new = places == np.searchsorted(rows, touched, "right")
    values = values * dtype.type(decay)
    values[places[~is_new]] += scale * change[~is_new]
    if is_new.any():
        rows = np.insert(rows, places[is_new], touched[is_new])
        values = np.insert(values, places[is_new], scale * change[is_new], axis=0)
    result = coo.from_rows(rows, coo.cast(values, velocity.dtype.numpy), velocity._shape)
    structure.replace(velocity, coo.parts(result))


@np.errstate(all="ignore")
def sgd(*args: Any, op: Op) -> None:
    """With momentum, a step costs the rows that any gradient so far has had."""
    sparse = _only(args, sparse=True)
    params, gradients, velocities, first, lr, weight_decay, maximize, *options = sparse
    momentum, dampening, nesterov = options
    sign = -1 if maximize else 1
    pairs = zip(velocities or (), gradients, strict=False)
    are_alike = all(v.is_sparse and v.sparse_dim() == g.sparse_dim() for v, g in pairs)
    if weight_decay or not are_alike or any(p.is_sparse for p in params):
        op.kernel("Composite")(*sparse)
    else:
        for i, (param, gradient) in enumerate(zip(params, gradients, strict=True)):
            if velocities is None or nesterov:
                _add_scaled(param, gradient, -lr * sign)
            if velocities is not None:
                decay, share = (0, 1) if first else (momentum, 1 - dampening)
                _accelerate(velocities[i], decay, gradient, sign * share)
                _add_scaled(param, velocities[i], -lr * momentum if nesterov else -lr)
    _step_dense(op, args)


@np.errstate(all="ignore")
def adagrad(*args: Any, op: Op) -> None:
    *lists, lr, _, maximize, lr_decay, eps = _only(args, sparse=True)
    for param, gradient, steps, sums in zip(*lists, strict=True):
        steps._plain_array()[()] = step = steps._plain_array().item() + 1
        update = _Update(gradient, param, sums)
        if native := update.native:
            _native.rows.adagrad(*native[:3], step, *native[3:], lr, maximize, lr_decay, eps)
            continue
        g, (p, total) = -update.gradient if maximize else update.gradient, update.read()
        total += g * g
        update.write(p - lr / (1 + (step - 1) * lr_decay) * g / (np.sqrt(total) + eps), total)
    _step_dense(op, args)


@np.errstate(all="ignore")
def adam(
    param: Tensor,
    gradient: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    update = _Update(gradient, param, exp_avg, exp_avg_sq)
    if native := update.native:
        _native.rows.adam(*native[:3], step, *native[3:], lr, maximize, beta1, beta2, eps)
        return
    g, (p, m, v) = -update.gradient if maximize else update.gradient, update.read()
    update.write(*adam_rows(p, g, m, v, step, lr, beta1, beta2, eps))


def adam_rows(
    p: Any, g: Any, m: Any, v: Any, step: int, lr: float, beta1: float, beta2: float, eps: float
) -> tuple[Any, Any, Any]:
    """The next p, m and v, for arrays of NumPy or CuPy."""
    m += (1 - beta1) * (g - m)
    v += (1 - beta2) * (g * g - v)
    rate = lr * math.sqrt(1 - beta2**step) / (1 - beta1**step)
    return p - rate * m / (np.sqrt(v) + eps), m, v
