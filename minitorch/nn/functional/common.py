"""What several families of functions share."""

from collections.abc import Sequence

from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.forms import widened as widened

Ints = int | Sequence[int]


def as_batch(op: str, input: Tensor, rank: int) -> Tensor:
    """(N, C, *spatial) with `rank` spatial dimensions. Unbatched input gets N = 1."""
    shape = arguments.tensor(op, "input", input)._shape
    if len(shape) - rank not in (1, 2) or 0 in shape[-rank:]:
        raise RuntimeError(
            f"{op}: expected a {rank + 1}D (unbatched) or {rank + 2}D (batched) input with no "
            f"empty spatial dimension, but got shape {shape}"
        )
    return input if len(shape) == rank + 2 else input.unsqueeze(0)


def batched_like(result: Tensor, input: Tensor) -> Tensor:
    """Undo `as_batch`."""
    return result if len(result._shape) == len(input._shape) else result.squeeze(0)


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """A loss's reduction. The two older flags override it if either is given."""
    if size_average is not None or reduce is not None:
        if reduce is not None and not reduce:
            return "none"
        return "mean" if size_average is None or size_average else "sum"
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction!r} is not a valid reduction: use 'mean', 'sum' or 'none'")
    return reduction


def reduced(
    losses: Tensor, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()
