"""Copies in terms of `cat`, which keeps blocked data blocked and runs on every device."""

from collections.abc import Sequence

from minitorch.core import dtypes
from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.core.windows import FILL, Run, Runs, whole
from minitorch.ops.generated import functions as table


def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    shape = tensors[0]._shape
    if dim == len(shape) or len(shape) > 3:
        return table._cat([tensor.unsqueeze(dim) for tensor in tensors], dim)
    return table._cat(tensors, dim).reshape(*shape[:dim], len(tensors), *shape[dim:]).detach()


def _piece(source: Tensor, dim: int, run: Run, fill: Number) -> Tensor:
    shape = (*source._shape[:dim], run.length, *source._shape[dim + 1 :])
    if run.start == FILL:
        return source.new_full(shape, fill)
    if (run,) == whole(source._shape[dim]):
        return source
    piece = source.narrow(dim, *run.reach)
    return piece.flip(dim) if run.step < 0 else piece.expand(shape)


def rearrange(self: Tensor, runs: Runs, fill: Number) -> Tensor:
    result = self
    for dim, along in enumerate(runs):
        if along != whole(result._shape[dim]):
            pieces = [_piece(result, dim, run, fill) for run in along]
            result = table._cat(pieces or [result.narrow(dim, 0, 0)], dim)
    return self.clone() if result is self else result


def triangle(self: Tensor, diagonal: int, upper: bool) -> Tensor:
    rows, columns = (
        table._arange(first, 1, count, dtypes.int64, self.device)
        for first, count in zip((diagonal, 0), self._shape[-2:], strict=True)
    )
    limits = rows.unsqueeze(1)
    return self.masked_fill(columns < limits if upper else columns > limits, 0).contiguous()
