"""Matrix products, which read transposed and broadcast operands as they lie."""

import math
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core.requests import Request, Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels.blocked import operands


def _rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _multiply(a: np.ndarray, b: np.ndarray, bias: np.ndarray | None, request: Request) -> Any:
    shape = (*a.shape[:-1], b.shape[-1])
    if b.ndim == 2 and a.ndim != 2:  # one product with many rows
        a = _rows(a)
    result, output = operands.plain_output(request, shape, (*a.shape[:-1], b.shape[-1]))
    _native.matmul.multiply(a, b, bias, output)
    return result


def matmul(self: Tensor, mat2: Tensor, requests: Requests) -> Any:
    return _multiply(self._look(), mat2._look(), None, requests[0])


def outer_sum(self: Tensor, other: Tensor, requests: Requests) -> Any:
    return _multiply(_rows(self._look()).T, _rows(other._look()), None, requests[0])


def row_sum(self: Tensor, requests: Requests) -> Any:
    result, output = operands.plain_output(requests[0], self._shape[-1:])
    _native.matmul.column_sums(_rows(self._look()), output)
    return result


def linear(input: Tensor, weight: Tensor, bias: Tensor | None, requests: Requests) -> Any:
    return _multiply(input._look(), weight._look().T, operands.optional(bias), requests[0])
