"""For the derivatives of views and joining."""

import itertools
import math
from collections.abc import Callable, Sequence

from minitorch.core import dtypes, shapes
from minitorch.core.layouts import strided
from minitorch.core.modes import mode
from minitorch.core.requests import Requests
from minitorch.core.shapes import Geometry, Shape
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.core.windows import FILL, Run, Runs, among_fill, whole
from minitorch.ops.generated import functions as table
from minitorch.ops.pieces import cut

# From this size on, a pass over memory costs more than a plan for each position.
_LARGE = 2**16


def running_sum(requests: Requests) -> Tensor | None:
    """The gradient gathered so far, if part of it may be added to in place."""
    target = requests[0].target
    return target if target is not None and target.layout is strided else None


def into_view(
    grad: Tensor, shape: Shape, view: Callable[[Tensor], Tensor], requests: Requests
) -> Tensor:
    """For a view of distinct elements. Many pieces of one tensor share one gradient buffer."""
    total = running_sum(requests)
    if total is None:
        total = grad.new_zeros(shape, layout=strided)
        view(total).copy_(grad)
    else:
        view(total).add_(grad)
    return total


def _takes_one_pass(grad: Tensor, shape: Shape, requests: Requests) -> bool:
    """Whether to pad with zeros, rather than write through a view, which is slow to record."""
    if running_sum(requests) is not None or grad.layout is not strided or grad._channels_last():
        return False
    is_quicker = math.prod(shape) >= _LARGE and not grad.dtype.is_complex  # NumPy pads in two
    return (mode.grad_enabled and grad.requires_grad) or is_quicker


def _padded(grad: Tensor, shape: Shape, dim: int, start: int) -> Tensor:
    runs, length = list(map(whole, shape)), grad._shape[dim]
    runs[dim] = among_fill(start, Run(0, length), shape[dim] - start - length)
    return table._rearrange(grad, tuple(runs), 0).contiguous()


def select_backward(grad: Tensor, shape: Shape, dim: int, index: int, requests: Requests) -> Tensor:
    if _takes_one_pass(grad, shape, requests):
        return _padded(grad.unsqueeze(dim), shape, dim, index % shape[dim])
    return into_view(grad, shape, lambda total: total.select(dim, index), requests)


def slice_backward(
    grad: Tensor, shape: Shape, dim: int, start: int, step: int, requests: Requests
) -> Tensor:
    if step == 1 and _takes_one_pass(grad, shape, requests):
        return _padded(grad, shape, dim, start)
    length = grad._shape[dim]
    return into_view(grad, shape, lambda x: table._slice(x, dim, start, length, step), requests)


def _inverse(runs: Sequence[Run], size: int) -> tuple[tuple[Run, ...], list[tuple[Run, int]]]:
    """The runs that undo the longest of these, and the others, each with where it ends up."""
    ends = itertools.accumulate([run.length for run in runs])
    placed = [(run, end - run.length) for run, end in zip(runs, ends, strict=True)]
    undone: list[tuple[Run, int]] = []
    others: list[tuple[Run, int]] = []
    for run, at in sorted(placed, key=lambda pair: -pair[0].length):
        is_apart = all(
            run.start >= taken.start + taken.length or taken.start >= run.start + run.length
            for taken, _ in undone
        )
        if run.start != FILL:
            (undone if run.step == 1 and is_apart else others).append((run, at))
    inverse: tuple[Run, ...] = ()
    reached = 0
    for run, at in sorted(undone):
        inverse += among_fill(run.start - reached, Run(at, run.length), 0)
        reached = run.start + run.length
    return inverse + among_fill(size - reached, Run(0, 0), 0), others


def rearrange_backward(grad: Tensor, shape: Shape, runs: Runs) -> Tensor:
    """One copy undoes all dimensions that read no position twice. Each other takes one more."""
    inverses = list(map(_inverse, runs, shape))
    repeating = [dim for dim, (_, others) in enumerate(inverses) if others]
    if repeating and grad.dtype.itemsize == 2:
        grad = grad.float()
    pending = {dim: inverse for dim, (inverse, others) in enumerate(inverses) if not others}
    for dim in repeating:
        inverse, others = inverses[dim]
        along = tuple([inverse if d == dim else whole(n) for d, n in enumerate(grad._shape)])
        total = table._rearrange(grad.to_dense(), along, 0)
        for run, at in others:
            piece = grad.narrow(dim, at, run.length)
            piece = piece.flip(dim) if run.step < 0 else piece if run.step else piece.sum(dim, True)
            total.narrow(dim, *run.reach).add_(piece.to_dense())
        grad = total
    along = tuple([pending.get(dim, whole(size)) for dim, size in enumerate(shape)])
    return grad if along == tuple(map(whole, grad._shape)) else table._rearrange(grad, along, 0)


def permute_backward(grad: Tensor, dims: Shape) -> Tensor:
    return grad.permute(sorted(range(len(dims)), key=lambda position: dims[position] % len(dims)))


def cat_backward(grad: Tensor, sizes: Sequence[Shape], dim: int) -> list[Tensor]:
    lengths = [shape[dim] for shape in sizes]
    if dim != 1 or not grad._is_blocked:
        return list(cut(grad, dim, lengths))
    starts = itertools.accumulate(lengths, initial=0)
    return [table._channels(grad, *part) for part in zip(starts, lengths, strict=False)]


def unfold_backward(grad: Tensor, shape: Shape, dim: int, size: int, step: int) -> Tensor:
    if not shape:
        return grad.sum()
    positions = table._arange(0, 1, shape[dim], dtypes.int64, grad.device).unfold(0, size, step)
    windows = grad.permute(*range(dim + 1), len(shape), *range(dim + 1, len(shape)))
    return table._index_put_(grad.new_zeros(shape), [*[None] * dim, positions], windows, True)


def as_strided_backward(grad: Tensor, spec: Spec, size: Shape, stride: Shape, shift: int) -> Tensor:
    """Lay the gradient out as the storage, and read it back as the source."""
    source = Geometry(spec.shape, spec.strides, max(-shift, 0))
    view = Geometry(size, stride, max(shift, 0))
    length = max(g.offset + shapes.span(g.shape, g.strides) for g in (source, view))

    def laid_out(values: Tensor, where: Geometry) -> Tensor:
        storage = grad.new_zeros(length, layout=strided)
        if shapes.may_overlap_itself(where.shape, where.strides):
            positions = table._arange(0, 1, length, dtypes.int64, grad.device).as_strided(*where)
            return table._index_put_(storage, [positions], values, True)
        storage.as_strided(*where).copy_(values)
        return storage

    storage = laid_out(grad, view)
    if shapes.may_overlap_itself(source.shape, source.strides):  # aliases share the gradient
        storage = storage / laid_out(grad.new_ones(source.shape), source).clamp_min(1)
    return storage.as_strided(*source)
