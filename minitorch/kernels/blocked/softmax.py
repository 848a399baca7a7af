"""Softmax along the last dimension, and cross entropy."""

import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers
from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import contiguous, optional


def _rows(tensor: Tensor, dim: int) -> tuple[int, int] | None:
    shape = tensor._shape
    return (math.prod(shape[:-1]), shape[-1]) if dim == len(shape) - 1 and 0 not in shape else None


def _forward(self: Tensor, dim: int, logarithm: bool) -> Any:
    if not (shape := _rows(self, dim)):
        return NotImplemented
    result, values = operands.new_plain(self._shape)
    _native.softmax.forward(contiguous(self).reshape(shape), values.reshape(shape), logarithm)
    return result


def softmax(self: Tensor, dim: int) -> Any:
    return _forward(self, dim, False)


def log_softmax(self: Tensor, dim: int) -> Any:
    return _forward(self, dim, True)


def softmax_backward(
    grad: Tensor, output: Tensor, dim: int, logarithm: bool, requests: Requests
) -> Any:
    if not (shape := _rows(output, dim)):
        return NotImplemented
    result, target = operands.plain_output(requests[0], output._shape, shape)
    grads, outputs = contiguous(grad).reshape(shape), contiguous(output).reshape(shape)
    _native.softmax.backward(grads, outputs, target, logarithm)
    return result


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
) -> Any:
    if 0 in logits._shape:
        return NotImplemented
    losses, logsumexp = buffers.empty(target._shape), buffers.empty((*target._shape, 2))
    problem = (contiguous(logits), contiguous(target), optional(weight), ignore_index, smoothing)
    loss, divisor = _native.softmax.cross_entropy_forward(
        *problem, reduction == "mean", losses, logsumexp
    )
    if reduction != "none":
        losses = np.array(loss, np.float32)
    return from_array(losses), from_array(logsumexp), from_array(np.array(divisor, np.float32))


def cross_entropy_backward(
    grad: Tensor,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    logsumexp: Tensor,
    divisor: Tensor,
    requests: Requests,
) -> Any:
    if 0 in logits._shape:
        return NotImplemented
    result, output = operands.plain_output(requests[0], logits._shape)
    problem = (contiguous(logits), contiguous(target), optional(weight), ignore_index, smoothing)
    _native.softmax.cross_entropy_backward(
        *problem, contiguous(grad), divisor._look().item(), logsumexp._look(), output
    )
    return result
