"""Matrices dealt out over a grid of ranks, element by element, in Elemental's distributions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minitorch.autograd.function import Function, once_differentiable
from minitorch.core import buffers, devices
from minitorch.core.devices import Device
from minitorch.core.gpu_storage import host_values, read_only
from minitorch.core.shapes import Size
from minitorch.core.tensor import Tensor, from_array
from minitorch.distributed import groups, staging
from minitorch.distributed.call import Call
from minitorch.distributed.reductions import ReduceOp

__all__ = ["DistMatrix", "Grid", "view_or_copy"]

REPLICATED = "STAR,STAR"
DISTRIBUTIONS = (REPLICATED, "STAR,VC", "VC,STAR", "MC,MR", "CIRC,CIRC")

Share = tuple[range, range]  # the rows and the columns that one rank holds


@dataclass(frozen=True, init=False)
class Grid:
    """Global ranks, by default all, laid column by column into `rows` x `cols` places."""

    rows: int
    cols: int
    ranks: tuple[int, ...]

    def __init__(self, rows: int, cols: int, ranks: Iterable[int] | None = None) -> None:
        listed = (
            groups.world("Grid").ranks if ranks is None else groups.checked_ranks("Grid", ranks)
        )
        if rows < 1 or cols < 1 or rows * cols != len(listed):
            raise ValueError(
                f"Grid: {rows} x {cols} places do not fit the {len(listed)} ranks {listed}. "
                "Pass `ranks` to use only some."
            )
        vars(self).update(rows=rows, cols=cols, ranks=tuple(listed))

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols} grid of ranks {list(self.ranks)}"


@dataclass(frozen=True)
class Placement:
    """Which rank holds which elements."""

    distribution: str
    grid: Grid

    def __str__(self) -> str:
        return f"[{self.distribution}] on the {self.grid}"

    def share(self, shape: tuple[int, ...], rank: int) -> Share:
        grid, (height, width) = self.grid, shape
        nothing = range(0), range(0)
        if rank not in grid.ranks:
            return nothing
        place, count = grid.ranks.index(rank), len(grid.ranks)
        column, row = divmod(place, grid.rows)
        return {
            "STAR,STAR": (range(height), range(width)),
            "STAR,VC": (range(height), range(place, width, count)),
            "VC,STAR": (range(place, height, count), range(width)),
            "MC,MR": (range(row, height, grid.rows), range(column, width, grid.cols)),
            "CIRC,CIRC": nothing if place else (range(height), range(width)),
        }[self.distribution]

    def local_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(map(len, self.share(shape, groups.get_rank())))

    def supplies(self, sender: int, receiver: int) -> bool:
        """Whether `receiver` takes what it needs from `sender`. One copy is enough."""
        ranks = self.grid.ranks
        if self.distribution != REPLICATED:
            return True
        return sender == (receiver if receiver in ranks else ranks[receiver % len(ranks)])


def _common(mine: range, theirs: range) -> slice:
    """The positions in `mine` of the indices that are also in `theirs`."""
    period = math.lcm(mine.step, theirs.step) // mine.step
    first = next((i for i, index in enumerate(mine[:period]) if index in theirs), len(mine))
    return slice(first, None, period)


def _overlap(array: np.ndarray, mine: Share, theirs: Share) -> np.ndarray:
    """The view of this rank's array that holds the elements which are also in `theirs`."""
    return array[_common(mine[0], theirs[0]), _common(mine[1], theirs[1])]


def _move(local: Tensor, shape: Size, source: Placement, target: Placement) -> Tensor:
    """Each rank sends each other just the elements that it has and the other needs."""
    world, dtype = groups.world("redistribute"), local.dtype.numpy
    me = world.rank()
    held, wanted = source.share(shape, me), target.share(shape, me)
    values, result = host_values(local), buffers.empty(target.local_shape(shape), dtype)
    if source.supplies(me, me):
        _overlap(result, wanted, held)[...] = _overlap(values, held, wanted)

    def trade(call: Call) -> None:
        sends, holes = {}, {}
        for member in call.others:
            rank = call.ranks[member]
            if source.supplies(me, rank):
                piece = _overlap(values, held, target.share(shape, rank))
                sends[member] = np.ascontiguousarray(piece)
            if source.supplies(rank, me):
                holes[member] = _overlap(result, wanted, source.share(shape, rank))
        received = {member: buffers.empty(hole.shape, dtype) for member, hole in holes.items()}
        call.exchange(sends, received)
        for member, hole in holes.items():
            hole[...] = received[member]

    involved = sorted({*source.grid.ranks, *target.grid.ranks})
    all_have_it = source.distribution == REPLICATED and len(involved) == len(source.grid.ranks)
    if me in involved and not all_have_it:
        what = f"redistribute({local.dtype.name}{list(shape)} from {source} to {target})"
        world.run(what, trade, among=involved)
    return from_array(result).to(local.device)


def mean_over(grid: Grid, tensor: Tensor) -> Tensor:
    """The mean of the tensors that the grid's ranks pass."""
    world, mean = groups.world("mean_over"), staging.read(tensor).copy()
    if world.rank() in grid.ranks:
        what = f"averaging a {staging.describe(tensor)} gradient over the {grid}"
        world.run(what, lambda call: call.reduce(mean, ReduceOp.AVG), among=grid.ranks)
    return from_array(mean).to(tensor.device)


class Redistribute(Function):
    """The gradient of a matrix is a matrix in the same placement, so it takes the way back."""

    @staticmethod
    def forward(ctx: Any, local: Tensor, shape: Size, source: Placement, target: Placement) -> Any:
        ctx.shape, ctx.source, ctx.target = shape, source, target
        return _move(local, shape, source, target)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Any:
        if ctx.target.distribution == REPLICATED:
            grad = mean_over(ctx.target.grid, grad)
        return _move(grad, ctx.shape, ctx.target, ctx.source), None, None, None


class Lock(Function):
    """The same memory, through a read-only array."""

    @staticmethod
    def forward(ctx: Any, local: Tensor) -> Tensor:
        return read_only(local)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad


class DistMatrix:
    """A matrix of `shape`, of which this rank holds `local`: nothing, if it is outside the grid."""

    def __init__(self, local: Tensor, shape: Iterable[int], grid: Grid, distribution: str) -> None:
        staging.check("DistMatrix", local)
        self.local, self.shape = local, Size(shape)
        self.grid, self.distribution = grid, distribution
        fault = _fault(self._placement) or self._misfit()
        if fault:
            raise ValueError(f"DistMatrix: cannot make a matrix {self._placement}: {fault}")

    @classmethod
    def from_full(cls, tensor: Tensor, grid: Grid, distribution: str) -> "DistMatrix":
        """Copy this rank's share out of a matrix that every rank has. Nothing is sent."""
        staging.check("DistMatrix.from_full", tensor)
        if tensor.ndim != 2:
            raise ValueError(f"from_full: expected a matrix, but got shape {list(tensor.shape)}")
        if isinstance(grid, Grid) and groups.get_rank() not in grid.ranks:
            return cls(tensor[:0, :0].clone(), tensor.shape, grid, distribution)
        return cls(tensor, tensor.shape, grid, REPLICATED).redistribute(distribution)

    def redistribute(
        self, distribution: str, grid: Grid | None = None, device: Device = None
    ) -> "DistMatrix":
        """A copy in another distribution, grid or device. The ranks of both grids call this.

        If only the device differs, nothing is sent, and a copy to the GPU is asynchronous.
        """
        source, target = self._placement, Placement(distribution, grid or self.grid)
        if fault := _fault(target) or self._misfit():
            raise ValueError(f"redistribute: cannot copy from {source} to {target}: {fault}")
        local, device = self.local, self._device("redistribute", device)
        if source != target or device is local.device:
            local = Redistribute.apply(local, self.shape, source, target)
        if device is not local.device:
            local = local.to_dense(masked_grad=False).to(device, non_blocking=True)
        return DistMatrix(local, self.shape, target.grid, distribution)

    def full(self) -> Tensor:
        """The whole matrix, on every rank of the grid."""
        return self.redistribute(REPLICATED).local

    def __repr__(self) -> str:
        return f"DistMatrix({self.local.dtype.name}{list(self.shape)}, {self._placement})"

    @property
    def _placement(self) -> Placement:
        return Placement(self.distribution, self.grid)

    def _device(self, op: str, requested: Device) -> devices.device:
        return self.local.device if requested is None else devices.resolve(op, requested)

    def _misfit(self) -> str | None:
        expected = self._placement.local_shape(self.shape)
        if self.local.shape == expected:
            return None
        return f"this rank's share has shape {list(expected)}, not {list(self.local.shape)}"


def _fault(placement: Placement) -> str | None:
    if not isinstance(placement.grid, Grid):
        return f"the grid must be a Grid, not {type(placement.grid).__name__}"
    if placement.distribution not in DISTRIBUTIONS:
        return f"the distribution must be one of {DISTRIBUTIONS}"
    return None


def view_or_copy(
    source: DistMatrix,
    distribution: str,
    grid: Grid | None = None,
    locked: bool = False,
    device: Device = None,
) -> DistMatrix:
    """A view of `source` if it is already placed so, else a copy. A locked view is read-only."""
    moves = source._device("view_or_copy", device) is not source.local.device
    if moves or Placement(distribution, grid or source.grid) != source._placement:
        return source.redistribute(distribution, grid, device)
    local = Lock.apply(source.local.to_dense(masked_grad=False)) if locked else source.local
    return DistMatrix(local, source.shape, source.grid, distribution)
