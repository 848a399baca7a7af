"""Copies of a tensor in which one view has other values."""

from collections.abc import Callable, Sequence

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.shape import sliced

__all__ = ["as_strided_scatter", "diagonal_scatter", "select_scatter", "slice_scatter"]


def _patched(op: str, input: Tensor, src: Tensor, view: Callable[[Tensor], Tensor]) -> Tensor:
    result = input.to_dense(masked_grad=False).clone()
    part = view(result)
    if part._shape != src._shape:
        raise RuntimeError(
            f"{op}: src has size {list(src._shape)}, but must replace a part of size "
            f"{list(part._shape)}"
        )
    part.copy_(src)
    return result


@declare("function, method, out")
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` at position `index` along `dim`."""
    return _patched("select_scatter", input, src, lambda x: x.select(dim, index))


@declare("function, method, out")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy with `src` at the positions start:end:step along `dim`."""
    dim = input._existing_dim("slice_scatter", dim)
    if arguments.integer("slice_scatter", "step", step) < 1:
        raise RuntimeError(f"slice_scatter: step must be positive, not {step}")
    return _patched("slice_scatter", input, src, lambda x: sliced(x, dim, slice(start, end, step)))


@declare("function, method, out")
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy with `src` on a diagonal of two dimensions."""
    return _patched("diagonal_scatter", input, src, lambda x: x.diagonal(offset, dim1, dim2))


@declare("function, method, out")
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """A copy, on a copy of the whole storage, with `src` where `as_strided` would look."""
    shape, strides, start = input._geometry()
    offset = start if storage_offset is None else storage_offset
    memory = input.as_strided((len(input.storage()),), (1,), 0)
    memory = _patched(
        "as_strided_scatter", memory, src, lambda x: x.as_strided(size, stride, offset)
    )
    return memory.as_strided(shape, strides, start)
