"""Looking up rows of a table, singly or in bags."""

import math

from minitorch import ops
from minitorch.core import dtypes, gate
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import widened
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

    `max_norm` first scales the longer of those rows down, in `weight` itself.
    """
    arguments.tensor("embedding", "input", input)
    padding = _padding_row(
        "embedding", arguments.tensor("embedding", "weight", weight), padding_idx
    )
    if max_norm is not None:
        _limit_norms(weight.detach(), input, max_norm, norm_type)
    return table._embedding(weight, input, padding, scale_grad_by_freq, sparse)


def _bag_bounds(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Tensor:
    """Where each bag starts in the flattened input, and then where the last one ends."""
    if input.ndim == 2 and offsets is None:
        return ops.arange(len(input) + 1, device=input.device) * input._shape[1]
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError(
            "embedding_bag: expected a 2D input with no offsets, or a 1D input with 1D offsets, "
            f"but got input {input._shape} and offsets {getattr(offsets, '_shape', None)}"
        )
    dtypes.require("embedding_bag", offsets.dtype, "integral")
    bounds = offsets.long()
    if not include_last_offset:
        bounds = ops.cat([bounds, bounds.new_full((1,), len(input) if len(bounds) else 0)])
    if not len(bounds) or bounds[0] or bounds[-1] > len(input) or (bounds[1:] < bounds[:-1]).any():
        raise RuntimeError(
            f"embedding_bag: offsets must start at 0, never fall, and not pass {len(input)}, "
            f"but got {offsets}"
        )
    return bounds


def _largest_in_bags(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The first largest value wins, and an empty bag gives zeros. `bags` is sorted."""
    slots = ops.arange(len(bags), device=bags.device) - table._searchsorted(bags, bags, False)
    longest = int(slots.max()) + 1 if len(slots) else 1
    grid = rows.new_full((count, longest, rows._shape[1]), -math.inf).index_put((bags, slots), rows)
    is_empty = bags.new_ones(count, 1, dtype=dtypes.bool_).index_fill(0, bags, False)
    return grid.max(1).values.masked_fill(is_empty, 0)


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

    def look_up(indices: Tensor, scales: Tensor | None) -> Tensor:
        rows = embedding(indices, weight, None, max_norm, norm_type, scale_grad_by_freq, sparse)
        return rows if scales is None else rows * scales.unsqueeze(-1).to(rows.dtype)

    is_rectangle = input.ndim == 2 and input.numel() and offsets is None and padding_idx is None
    if is_rectangle and mode != "max":
        rows = look_up(input, per_sample_weights)
        return rows.sum(1) if mode == "sum" else rows.mean(1)

    bounds = _bag_bounds(input, offsets, include_last_offset)
    indices, count = input.flatten(), len(bounds) - 1
    members = ops.arange(int(bounds[-1]), device=input.device)
    if padding_idx is not None:
        members = members[indices[members] != _padding_row(op, weight, padding_idx)]
    bags = table._searchsorted(bounds[1:], members, True)
    scales = None if per_sample_weights is None else per_sample_weights.flatten()[members]
    rows = look_up(indices[members], scales)
    if mode == "max":
        return _largest_in_bags(rows, bags, count)
    terms = widened(rows)
    sums = terms.new_zeros(count, rows._shape[1]).index_add_(0, bags, terms)
    if mode == "sum":
        return sums.to(rows.dtype)
    sizes = bags.new_zeros(count).index_add_(0, bags, ops.ones_like(bags))
    return (sums / sizes.clamp_min(1).unsqueeze(1)).to(rows.dtype)
