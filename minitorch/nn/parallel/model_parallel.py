"""A linear layer whose weight is dealt out over a grid of ranks."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from minitorch import ops
from minitorch.autograd import Function, no_grad
from minitorch.core import buffers, dtypes
from minitorch.core.generator import Generator
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.distributed import DistMatrix, Grid, groups, staging
from minitorch.distributed.matrices import Placement, mean_over
from minitorch.nn import functional as F
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter

_NAME = "ModelParallelLinear"


class Trade(Function):
    """Send piece i to the grid's rank i, and get one of `shapes[i]` from it."""

    @staticmethod
    def forward(ctx: Any, grid: Grid, what: str, shapes: Sequence[Shape], *pieces: Tensor) -> Any:
        ctx.route = (grid, f"the gradient of {what}", [piece.shape for piece in pieces])
        sends = dict(enumerate(map(staging.read, pieces)))
        received = dict(enumerate(buffers.empty(shape, sends[0].dtype) for shape in shapes))
        groups.world(_NAME).run(what, lambda call: call.exchange(sends, received), grid.ranks)
        return tuple([from_array(array).to(pieces[0].device) for array in received.values()])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, None, None, *Trade.apply(*ctx.route, *grads)


class AdjustGradient(Function):
    """The identity, whose gradient passes through a function."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, adjust: Any) -> Tensor:
        ctx.adjust = adjust
        return tensor

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return ctx.adjust(grad), None


def _squarest_grid() -> Grid:
    size = groups.world(_NAME).size()
    rows = next(rows for rows in range(math.isqrt(size), size + 1) if size % rows == 0)
    return Grid(rows, size // rows)


class ModelParallelLinear(Module):
    """y = x @ W.T + bias, where `weight` is this rank's share of W in "MC,MR".

    Each rank passes its own samples and gets their outputs, as with a data-parallel layer. The
    gradients are those of the mean of the ranks' losses, as under DistributedDataParallel.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        grid: Grid | None = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        if isinstance(bias, Grid):
            raise TypeError(f"{_NAME}: the third argument is `bias`. Pass the grid as grid=...")
        self.in_features, self.out_features = in_features, out_features
        self.grid = grid or _squarest_grid()
        if groups.get_rank() not in self.grid.ranks:
            raise ValueError(f"{_NAME}: rank {groups.get_rank()} is not in the {self.grid}")
        shape = Placement("MC,MR", self.grid).local_shape((out_features, in_features))
        self.weight = Parameter(ops.empty(shape, dtype=dtype))
        self.bias = Parameter(self.weight.new_empty(out_features)) if bias else None
        self.reset_parameters()

    @classmethod
    @no_grad()
    def from_linear(cls, linear: Any, grid: Grid | None = None) -> Self:
        """A layer with the values of an `nn.Linear` that is the same on every rank."""
        has_bias = linear.bias is not None
        layer = cls(linear.in_features, linear.out_features, has_bias, grid, linear.weight.dtype)
        layer.weight.copy_(DistMatrix.from_full(linear.weight, layer.grid, "MC,MR").local)
        if layer.bias is not None:
            layer.bias.copy_(linear.bias)
        return layer.to(linear.weight.device)

    @property
    def weight_matrix(self) -> DistMatrix:
        """W, on the memory of `weight`."""
        return DistMatrix(self.weight, (self.out_features, self.in_features), self.grid, "MC,MR")

    @no_grad()
    def reset_parameters(self) -> None:
        """Draw from `nn.Linear`'s distribution: a different share on each rank, and one bias."""
        seed = self._gather(
            f"{self!r}.reset_parameters()", int(ops.randint(2**31, (), device="cpu"))
        )[0]
        bound = 1 / math.sqrt(max(self.in_features, 1))
        own = Generator().manual_seed(seed + 1 + groups.get_rank())
        for parameter, generator in (self.weight, own), (self.bias, Generator().manual_seed(seed)):
            if parameter is not None:
                drawn = ops.empty_like(parameter, device="cpu")
                parameter.copy_(drawn.uniform_(-bound, bound, generator=generator))

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[-1:] != (self.in_features,):
            raise RuntimeError(
                f"{_NAME}: expected an input with {self.in_features} features in its last "
                f"dimension, but got shape {list(input.shape)}"
            )
        rows, cols, count = self.grid.rows, self.grid.cols, len(self.grid.ranks)
        x = input.reshape(math.prod(input.shape[:-1]), self.in_features)
        what = f"{self!r} on {input.dtype.name}"
        batches = self._gather(what, len(x))

        # Every rank gets, of all samples, the features that its columns of W multiply.
        pieces = [x[:, place // rows :: cols] for place in range(count)]
        shapes = [(batch, self.weight.shape[1]) for batch in batches]
        features = ops.cat(Trade.apply(self.grid, f"the input of {what}", shapes, *pieces))
        weight = AdjustGradient.apply(self.weight, lambda grad: grad / count)
        products = F.linear(features, weight).split(batches)

        # The owner of a sample adds up the partial sums from each row of the grid.
        shapes = [(len(x), len(range(p % rows, self.out_features, rows))) for p in range(count)]
        terms = Trade.apply(self.grid, f"the output of {what}", shapes, *products)
        y = terms[0].new_empty(len(x), self.out_features)
        for row in range(rows):
            y[:, row::rows] = sum(terms[row + rows :: rows], start=terms[row])
        if self.bias is not None:
            bias = AdjustGradient.apply(self.bias, lambda grad: mean_over(self.grid, grad))
            y = y + bias.to(y.dtype)
        return y.reshape(*input.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, grid={self.grid.rows}x{self.grid.cols}"

    def _gather(self, what: str, number: int) -> list[int]:
        """The number that each rank of the grid passes."""
        mine, numbers = np.array([number]), np.empty((len(self.grid.ranks), 1), np.int64)
        groups.world(_NAME).run(what, lambda c: c.all_gather(mine, list(numbers)), self.grid.ranks)
        return numbers[:, 0].tolist()
