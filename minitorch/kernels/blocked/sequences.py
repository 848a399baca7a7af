"""Attention and recurrent layers, each in one native call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import buffers
from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.blocked import operands
from minitorch.kernels.blocked.operands import contiguous, optional


def _heads(tensor: Tensor) -> np.ndarray:
    array = tensor._look()
    return array if array.strides[-1] == array.itemsize else contiguous(tensor)


def _new_heads(shape: Shape, like: Tensor) -> np.ndarray:
    """Heads that were split off one projection are joined again without a copy."""
    strides = like._spec.strides
    return buffers.empty(shape, order=(*sorted(range(3), key=lambda dim: -strides[dim]), 3))


def _attention_problem(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> list[Any]:
    return [_heads(query), _heads(key), _heads(value), None if mask is None else mask._look()]


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> tuple[Tensor, Tensor]:
    output = _new_heads((*query._shape[:3], value._shape[3]), query)
    logsumexp = buffers.empty((*query._shape[:2], 2, query._shape[2]))
    problem = _attention_problem(query, key, value, mask)
    _native.attention.forward(*problem, causal, scale, output, logsumexp)
    return from_array(output), from_array(logsumexp)


def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool,
    scale: float,
    output: Tensor,
    logsumexp: Tensor,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    pairs = zip((query, key, value), requests, strict=True)
    arrays = [_new_heads(x._shape, x) if request.wanted else None for x, request in pairs]
    problem = (*_attention_problem(query, key, value, mask), causal, scale, _heads(output))
    targets = [None if array is None else (array, False) for array in arrays]
    _native.attention.backward(*problem, contiguous(logsumexp), _heads(grad), *targets)
    return tuple([None if array is None else from_array(array) for array in arrays])


def recurrent(
    input: Tensor,
    h_0: Tensor,
    c_0: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    mode: str,
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Tensor | None, ...]:
    rows, hidden = input._shape[0], h_0._shape[1]
    initial = tuple([contiguous(state) for state in (h_0, c_0) if state is not None])
    last = tuple([buffers.empty(state.shape) for state in initial])
    output = buffers.empty((rows, hidden))
    workspace = buffers.empty((rows, _native.recurrent.workspace_width(mode, hidden)))
    problem = (mode, input._look(), np.array(batch_sizes, np.int64), reverse)
    parameters = map(optional, (w_ih, w_hh, b_ih, b_hh))
    _native.recurrent.forward(*problem, *parameters, initial, output, last, workspace)
    c_n = None if c_0 is None else from_array(last[1])
    return from_array(output), from_array(last[0]), c_n, from_array(workspace)


def recurrent_backward(
    grad_output: Tensor | None,
    grad_h_n: Tensor | None,
    grad_c_n: Tensor | None,
    workspace: Tensor,
    input: Tensor,
    h_0: Tensor,
    c_0: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    mode: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    requests: Requests,
) -> tuple[Tensor | None, ...]:
    states, gates = 1 if c_0 is None else 2, w_hh._shape[:1]
    shapes = (input._shape, h_0._shape, h_0._shape, w_ih._shape, w_hh._shape, gates, gates)
    results, targets = zip(*map(operands.plain_output, requests, shapes), strict=True)
    problem = (mode, input._look(), np.array(batch_sizes, np.int64), reverse)
    saved = map(contiguous, (w_ih, w_hh, workspace))
    grad_last = (optional(grad_h_n), optional(grad_c_n))[:states]
    to_input, to_states, to_parameters = targets[0], targets[1 : 1 + states], targets[3:]
    _native.recurrent.backward(
        *problem, *saved, optional(grad_output), grad_last, to_input, *to_parameters, to_states
    )
    return results
