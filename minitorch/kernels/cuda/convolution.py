"""The three passes of convolution, each as products on cuBLAS, one chunk of columns at a time."""

import math
from collections.abc import Iterator

from minitorch.core import dtypes
from minitorch.core.gpu import Array, cupy
from minitorch.core.gpu_storage import new_on_gpu
from minitorch.core.requests import Request, Requests
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor
from minitorch.core.windows import Window
from minitorch.kernels.cuda import columns, copies, elementwise, formulas
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.marks import on_tensors
from minitorch.rules.pointwise import Typing

# The most scratch memory that a chunk takes, unless one column alone is larger.
CHUNK_BYTES = 128 * 2**20

_WITH_BIAS = Formula(Typing("convolution_bias"), [lambda product, bias: product + bias], None)


class Problem:
    """One convolution, as its forward pass sees it. Matrices come in stacks, one for each group."""

    def __init__(
        self, like: Tensor, channels: tuple[int, int], window: Window, groups: int
    ) -> None:
        self.batch = like._shape[0]
        self.in_channels, self.out_channels = channels
        self.window, self.groups = window, groups
        self.sums = dtypes.int32 if like.dtype is dtypes.int16 else like.dtype
        self.filters = self.out_channels // groups
        self.filter_size = self.in_channels // groups * math.prod(window.kernel)

    def chunks(self) -> Iterator[columns.Chunk]:
        # A column has its entries, its outputs, and CuPy's copy of those if they are transposed.
        column_bytes = self.groups * (self.filter_size + 2 * self.filters) * self.sums.itemsize
        return columns.chunks(self.batch, self.window, max(CHUNK_BYTES // (column_bytes or 1), 1))

    def output(self, request: Request, shape: Shape, order: Order = None) -> tuple[Tensor, bool]:
        """Only sums go straight to a target: any other may be one of the kernel's own operands."""
        target = request.target
        if request.adds and target is not None and formulas.can_hold(target, shape, self.sums):
            return target, True
        return new_on_gpu(shape, self.sums.numpy, order), False

    def packed(self, array: Array) -> Array:
        return copies.copied(array, self.sums.numpy)

    def weights(self, weight: Tensor) -> Array:
        return weight._plain_array().reshape(self.groups, self.filters, self.filter_size)

    def columns_of(self, input: Tensor, chunk: columns.Chunk) -> Array:
        images = input._plain_array()[chunk.inputs]
        count = images.shape[0] * math.prod(chunk.window.output)
        matrices = cupy.empty((self.groups, self.filter_size, count), self.sums.numpy)
        columns.im2col(images, matrices, chunk.window)
        return matrices

    def rows_of(self, grad: Tensor, chunk: columns.Chunk) -> Array:
        """A row for each output channel, and a column for each of the chunk's outputs."""
        rows = self.packed(grad._plain_array()[chunk.outputs].swapaxes(0, 1))
        return rows.reshape(self.groups, self.filters, math.prod(rows.shape[1:]))


@on_tensors
def forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Tensor | None:
    if not requests[0].wanted:
        return None
    problem = Problem(input, (input._shape[1], weight._shape[0]), window, groups)
    shape = (problem.batch, problem.out_channels, *window.output)
    order = input._channels_last() or weight._channels_last()
    result, adds = problem.output(requests[0], shape, order)
    weights = problem.packed(problem.weights(weight))
    for chunk in problem.chunks():
        target = result._plain_array()[chunk.outputs].swapaxes(0, 1)
        product = _products(weights, problem.columns_of(input, chunk)).reshape(target.shape)
        operands = [product, _per_channel(bias, len(shape) - 1)]
        elementwise.map(_WITH_BIAS, operands, [(target, adds)], problem.sums.numpy)
    return result


@on_tensors
def input_gradient(
    grad: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    requests: Requests,
) -> Tensor | None:
    return _input_gradient(grad, weight, bias, window, groups, requests[0], like=grad)


def _input_gradient(
    grad: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    request: Request,
    like: Tensor,
) -> Tensor | None:
    if not request.wanted:
        return None
    problem = Problem(grad, (weight._shape[1] * groups, weight._shape[0]), window, groups)
    shape = (problem.batch, problem.in_channels, *window.input)
    result, adds = problem.output(request, shape, like._channels_last() or weight._channels_last())
    if bias is not None or not adds:
        elementwise.copy(result._plain_array(), _per_channel(bias, len(shape) - 2), adds)
    weights = problem.packed(problem.weights(weight).swapaxes(1, 2))
    for chunk in problem.chunks():
        target = result._plain_array()[chunk.inputs]
        columns.col2im(_products(weights, problem.rows_of(grad, chunk)), target, chunk.window)
    return result


@on_tensors
def weight_gradient(
    grad: Tensor, input: Tensor, window: Window, groups: int, requests: Requests
) -> Tensor | None:
    if not requests[0].wanted:
        return None
    problem = Problem(grad, (input._shape[1], grad._shape[1]), window, groups)
    shape = (problem.out_channels, problem.in_channels // groups, *window.kernel)
    result, adds = problem.output(requests[0], shape)
    for chunk in problem.chunks():
        # CuPy copies a transposed stack, so the smaller operand is that.
        product = _products(
            problem.columns_of(input, chunk), problem.rows_of(grad, chunk).swapaxes(1, 2)
        )
        elementwise.copy(result._plain_array(), product.swapaxes(1, 2).reshape(shape), adds)
        adds = True
    if not adds:  # an empty batch
        elementwise.copy(result._plain_array(), 0)
    return result


@on_tensors
def backward(
    grad: Tensor, input: Tensor, weight: Tensor, window: Window, groups: int, requests: Requests
) -> tuple[Tensor | None, ...]:
    for_bias = None
    if requests[2].wanted:
        problem = Problem(grad, (input._shape[1], grad._shape[1]), window, groups)
        for_bias, adds = problem.output(requests[2], grad._shape[1:2])
        # In two steps, since CuPy gives each sum to no more than one block of threads.
        by_image = grad._plain_array().sum(axis=tuple(range(2, grad.ndim)))
        elementwise.copy(for_bias._plain_array(), by_image.sum(axis=0), adds)
    for_input = _input_gradient(grad, weight, None, window, groups, requests[0], like=input)
    return for_input, weight_gradient(grad, input, window, groups, requests[1:2]), for_bias


def _products(left: Array, right: Array) -> Array:
    """A single product goes as a plain one, for which CuPy copies no transposed operand."""
    return cupy.matmul(left[0], right[0])[None] if len(left) == 1 else cupy.matmul(left, right)


def _per_channel(bias: Tensor | None, trailing: int) -> Array | int:
    return 0 if bias is None else bias._plain_array()[(slice(None), *[None] * trailing)]
