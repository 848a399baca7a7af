"""Looking up rows of a table, singly or in bags."""

from minitorch import ops
from minitorch.core import dtypes, gate
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = ["embedding", "embedding_bag"]


def _padding_row(op: str, weight: Tensor, padding_idx: int | None) -> int | None:
    if padding_idx is None:
        return None
    if not -len(weight) <= padding_idx < len(weight):
        raise AssertionError(f"{op}: padding_idx {padding_idx} is outside {len(weight)} rows")
    return int(padding_idx) % len(weight)


def _limit_norms(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    rows = table._embedding(weight, indices, None, False, False)
    norms = rows.norm(norm_type, -1, keepdim=True)
    weight[indices] = ops.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)


@declare("function")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient.

    Indices (...) and weight (rows, D) give (..., D).

    `max_norm` first scales the longer of those rows down, in `weight` itself.
    """
    arguments.tensor("embedding", "input", input)
    padding = _padding_row(
        "embedding", arguments.tensor("embedding", "weight", weight), padding_idx
    )
    if max_norm is not None:
        _limit_norms(weight.detach(), input, max_norm, norm_type)
    return table._embedding(weight, input, padding, scale_grad_by_freq, sparse)


def _bags(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Tensor, int]:
    """The bag of each entry, and their number. What follows the last bag is in one more."""
    if input.ndim == 2 and offsets is None:
        numbers = ops.arange(len(input), device=input.device)
        return numbers.unsqueeze(1).expand(input._shape).flatten(), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError(
            "embedding_bag: expected a 2D input with no offsets, or a 1D input with 1D offsets, "
            f"but got input {input._shape} and offsets {getattr(offsets, '_shape', None)}"
        )
    dtypes.require("embedding_bag", offsets.dtype, "integral")
    if include_last_offset and not len(offsets):
        raise RuntimeError("embedding_bag: with include_last_offset, offsets cannot be empty")
    starts, length, caller = offsets.to_dense().long(), len(input), "embedding_bag offsets"
    ends = ops.cat([starts, starts.new_full((1,), length)])[1:]
    table._require_within(starts[:1], 0, 0, caller)
    table._require_within(ends - starts, 0, length, caller)
    marks = starts.new_zeros(length + 1).index_put_((starts[1:],), starts.new_ones(()), True)
    return marks[:length].cumsum(0), len(starts) - include_last_offset


@declare("function")
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of each bag of rows: a row of `input`, or a span from `offsets`.

    Indices (B, L), or flat ones with offsets (B,), and weight (rows, D) give (B, D).

    Entries equal to `padding_idx` are left out.
    """
    op = "embedding_bag"
    if input.is_floating_point() and weight.dtype is dtypes.int64:
        gate.warn(f"{op}: the order (weight, input) is deprecated. Swap them.", stacklevel=2)
        input, weight = weight, input
    if mode not in ("sum", "mean", "max") or (mode == "max" and (sparse or scale_grad_by_freq)):
        raise ValueError(
            f"{op}: mode must be 'sum', 'mean', or 'max' without sparse and scale_grad_by_freq, "
            f"but is {mode!r}"
        )
    if per_sample_weights is not None:
        if mode != "sum":
            raise NotImplementedError(f"{op}: per_sample_weights needs mode 'sum', not {mode!r}")
        if per_sample_weights._shape != input._shape:
            raise ValueError(
                f"{op}: per_sample_weights {per_sample_weights._shape} must have the shape of "
                f"input {input._shape}"
            )

    bags, count = _bags(input, offsets, bool(include_last_offset))
    rows, padding = input.flatten(), _padding_row(op, weight, padding_idx)
    if padding is not None:
        bags = bags.masked_fill(rows == padding, count)
    if max_norm is not None:
        _limit_norms(weight.detach(), rows, max_norm, norm_type)
    if sparse or scale_grad_by_freq:  # only a lookup has these gradients
        weight = table._embedding(weight, rows, padding, scale_grad_by_freq, sparse)
        rows = ops.arange(len(rows), device=rows.device)
    if mode == "max":
        winners = table._bag_winners(weight, rows, bags, count + 1)[:count]
        rows = weight if len(weight) else weight.new_zeros(1, weight._shape[1])
        return rows.gather(0, winners.clamp_min(0)).masked_fill(winners < 0, 0)
    scales = None if per_sample_weights is None else per_sample_weights.flatten()
    has_leftovers = padding is not None or include_last_offset or not count
    sums = table._bag_sums(weight, rows, bags, scales, count + bool(has_leftovers))
    sums = sums[:count] if has_leftovers else sums
    if mode == "mean" and input.ndim == 2 and padding is None:
        sums = sums / max(input._shape[1], 1)
    elif mode == "mean":
        sizes = bags.new_zeros(count + 1).index_put_((bags,), bags.new_ones(()), True)
        sums = sums / sizes[:count].clamp_min(1).unsqueeze(1)
    return sums.to(weight.dtype)
