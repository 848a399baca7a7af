"""For the derivatives of views and joining."""

from collections.abc import Callable, Sequence

from minitorch.core import dtypes, shapes
from minitorch.core.layouts import strided
from minitorch.core.requests import Requests
from minitorch.core.shapes import Geometry, Shape
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def running_sum(requests: Requests) -> Tensor | None:
    """The gradient gathered so far, if part of it may be added to in place."""
    target = requests[0].target
    return target if target is not None and target.layout is strided else None


def into_view(
    grad: Tensor, shape: Shape, view: Callable[[Tensor], Tensor], requests: Requests
) -> Tensor:
    """For a view of distinct elements. Many pieces of one tensor share one gradient buffer."""
    whole = running_sum(requests)
    if whole is None:
        whole = grad.new_zeros(shape, layout=strided)
        view(whole).copy_(grad)
    else:
        view(whole).add_(grad)
    return whole


def permute_backward(grad: Tensor, dims: Shape) -> Tensor:
    return grad.permute(sorted(range(len(dims)), key=lambda position: dims[position] % len(dims)))


def cat_backward(grad: Tensor, sizes: Sequence[Shape], dim: int) -> list[Tensor]:
    pieces, start = [], 0
    for shape in sizes:
        if dim == 1 and grad._is_blocked:
            pieces.append(table._channels(grad, start, shape[dim]))
        else:
            pieces.append(grad.narrow(dim, start, shape[dim]))
        start += shape[dim]
    return pieces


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
