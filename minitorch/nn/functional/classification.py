"""Losses over the scores of classes, which lie along dimension 1 (or 0 for a single sample)."""

from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import chosen_reduction, reduced, rounds_once
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.products import linear
from minitorch.planning import autocast

__all__ = [
    "cross_entropy", "linear_cross_entropy", "multi_margin_loss", "multilabel_margin_loss",
    "nll_loss", "one_hot",
]  # fmt: skip


def _as_batch(op: str, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Scores (N, classes, ...) and class numbers (N, ...)."""
    shape = input._shape
    if target.dtype is not dtypes.int64:
        if target.dtype is not dtypes.uint8:
            raise RuntimeError(
                f"{op}: expected int64 class numbers, but got {target.dtype}. Use target.long()."
            )
        target = target.long()
    if len(shape) == 1 and target._shape in ((), (1,)):
        return input.unsqueeze(0), target.reshape(1)
    if len(shape) < 2 or target._shape != shape[:1] + shape[2:]:
        error = RuntimeError if len(shape) > 1 and target._shape[:1] == shape[:1] else ValueError
        raise error(
            f"{op}: input (N, C, ...) needs a target (N, ...) with the same batch size, "
            f"but got input {shape} and target {target._shape}"
        )
    return input, target


def _class_loss(
    op: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
) -> Tensor:
    options = int(ignore_index), smoothing, reduction, op == "cross_entropy"
    scores, classes = _as_batch(op, input, target)
    loss = table._cross_entropy(scores, classes, weight, *options)[0]
    return loss.squeeze(0) if reduction == "none" and input.ndim == 1 else loss


def _check_weight(op: str, weight: Tensor | None, classes: int, input: Tensor) -> None:
    if weight is not None and (weight._shape != (classes,) or weight.dtype is not input.dtype):
        raise RuntimeError(
            f"{op}: weight needs one {input.dtype} value for each of {classes} classes, "
            f"but is {weight.dtype} {weight._shape}"
        )


def _soft_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, smoothing: float
) -> Tensor:
    input, target, weight = autocast.float32(input, target, weight)
    dim = min(input.ndim - 1, 1)
    classes = input.size(dim)
    if smoothing:
        target = target * (1 - smoothing) + smoothing / classes
    if weight is not None:
        _check_weight("cross_entropy", weight, classes, weight)
        target = target * weight.reshape(classes, *[1] * (input.ndim - 2))
    return -(input.log_softmax(dim) * target).sum(dim)


@declare("function")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-log softmax(input) at the target: class numbers, or probabilities of the input's shape.

    The input holds raw scores (N, C, ...), and the target int64 classes (N, ...) or probabilities
    (N, C, ...). `weight` (C,) scales each class, and targets equal to `ignore_index` do not count.
    `reduction` is "mean", "sum", or "none" for (N, ...).
    """
    op, reduction = "cross_entropy", chosen_reduction(size_average, reduce, reduction)
    if label_smoothing > 1:
        raise RuntimeError(f"{op}: label_smoothing must be from 0 to 1, but is {label_smoothing}")
    smoothing = max(float(label_smoothing), 0.0)
    if arguments.tensor(op, "input", input)._shape == arguments.tensor(op, "target", target)._shape:
        if not target.is_floating_point() or ignore_index >= 0:
            raise RuntimeError(
                f"{op}: a target of the input's shape {input._shape} holds probabilities, so it "
                f"must be floating-point (it is {target.dtype}) and takes no ignore_index"
            )
        return reduced(_soft_cross_entropy(input, target, weight, smoothing), reduction)
    return _class_loss(op, input, target, weight, ignore_index, smoothing, reduction)


@declare("function")
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """`cross_entropy` of a linear layer's scores. `options` changes nothing.

    Input (N, F), `linear_weight` (C, ..., F) and `linear_bias` (C, ...) give scores (N, C, ...).
    """
    op = "linear_cross_entropy"
    features = arguments.tensor(op, "input", input)._shape
    outputs = arguments.tensor(op, "linear_weight", linear_weight)._shape[:-1]
    if (
        not outputs
        or len(features) not in ((1, 2) if len(outputs) == 1 else (2,))
        or (linear_bias is not None and linear_bias._shape != outputs)
    ):
        raise RuntimeError(
            f"{op}: expected input (N, F), linear_weight (C, ..., F) and linear_bias (C, ...), but "
            f"got {features}, {linear_weight._shape} and {getattr(linear_bias, '_shape', None)}"
        )
    bias = None if linear_bias is None else linear_bias.flatten()
    scores = linear(input, linear_weight.flatten(0, -2), bias).unflatten(-1, outputs)
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(scores, target, weight, None, ignored, None, reduction, label_smoothing)


def _at_classes(op: str, rows: Tensor, classes: Tensor) -> Tensor:
    return table._gather(rows, 1, classes.unsqueeze(1), op).squeeze(1)


@declare("function")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability that `input` gives the target class.

    The input is (N, C, ...), and the target holds int64 classes (N, ...). `weight` (C,) scales each
    class, and targets equal to `ignore_index` do not count. `reduction` is "mean", "sum", or "none"
    for (N, ...).
    """
    op, reduction = "nll_loss", chosen_reduction(size_average, reduce, reduction)
    input, weight = autocast.float32(arguments.tensor(op, "input", input), weight)
    dtypes.require(op, input.dtype, "float")
    if input.ndim:
        _check_weight(op, weight, input._shape[min(input.ndim - 1, 1)], input)
    target = arguments.tensor(op, "target", target)
    return _class_loss(op, input, target, weight, ignore_index, 0.0, reduction)


@declare("function")
@rounds_once
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of the target's score against each other score, averaged over classes.

    The input is (N, C), and the target holds int64 classes (N,). `reduction` is "mean", "sum", or
    "none" for (N,).
    """
    op = "multi_margin_loss"
    if p not in (1, 2):
        raise ValueError(f"{op}: p must be 1 or 2, but is {p}")
    input, weight = autocast.float32(input, weight)
    rows, classes = _as_batch(op, input if input.ndim else input.reshape(1), target)
    rows, classes = rows.movedim(1, -1).flatten(0, -2), classes.flatten()
    _check_weight(op, weight, rows._shape[1], input)
    gaps = margin - _at_classes(op, rows, classes).unsqueeze(1) + rows
    is_rival = (gaps > 0).scatter(1, classes.unsqueeze(1), False)
    losses = (gaps.where(is_rival, 0) ** p).mean(1)
    if weight is not None:
        losses = losses * weight[classes]
    return reduced(losses.reshape(target._shape), reduction, size_average, reduce)


@declare("function")
@rounds_once
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`multi_margin_loss` for several classes: those in each row of `target` before a -1.

    Input and target are (N, C). `reduction` is "mean", "sum", or "none" for (N,).
    """
    op = "multilabel_margin_loss"
    if input.ndim > 2 or target._shape != input._shape:
        raise RuntimeError(
            f"{op}: expected input and target (N, C) or (C,), got {input._shape}, {target._shape}"
        )
    (input,) = autocast.float32(input)
    scores, labels = (x if x.ndim else x.reshape(1) for x in (input, target))
    is_listed = (labels < 0).cumsum(-1) == 0
    counts = (one_hot(labels * is_listed, scores.size(-1)) * is_listed.unsqueeze(-1)).sum(-2)
    gaps = 1 - scores.unsqueeze(-1) + scores.unsqueeze(-2)
    is_rival = (gaps > 0) & (counts > 0).unsqueeze(-1) & (counts == 0).unsqueeze(-2)
    losses = (gaps * counts.unsqueeze(-1)).where(is_rival, 0).sum(-1).mean(-1)
    return reduced(losses, reduction, size_average, reduce)


@declare("function")
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension with 1 at each class number. By default it just fits the largest.

    Class numbers (...) give int64 (..., num_classes).
    """
    if arguments.tensor("one_hot", "tensor", tensor).dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot: expected int64, but got {tensor.dtype}. Use .long().")
    count = int(tensor.max()) + 1 if num_classes == -1 and tensor.numel() else num_classes
    if count < 1:
        raise RuntimeError(f"one_hot: class number 0 does not fit num_classes={count}")
    result = tensor.new_zeros((*tensor._shape, int(count)))
    places = tensor.to_dense().unsqueeze(-1)
    return table._scatter_(result, tensor.ndim, places, places.new_ones(()), False, "one_hot")
