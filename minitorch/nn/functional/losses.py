"""Losses that compare two tensors element by element.

`reduction` is "mean", "sum" or "none". `size_average` and `reduce` are its older spelling.
"""

import math

from minitorch.core import dtypes, gate, shapes
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import chosen_reduction, reduced, rounds_once
from minitorch.ops import arguments
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "gaussian_nll_loss",
    "hinge_embedding_loss", "huber_loss", "kl_div", "l1_loss", "margin_ranking_loss", "mse_loss",
    "multilabel_soft_margin_loss", "poisson_nll_loss", "smooth_l1_loss", "soft_margin_loss",
]  # fmt: skip


def _warn_if_broadcast(op: str, input: Tensor, target: Tensor) -> None:
    if arguments.tensor(op, "input", input)._shape != arguments.tensor(op, "target", target)._shape:
        shapes.broadcast(op, input._shape, target._shape)
        gate.warn(
            f"Using a target size {target._shape} that differs from the input size {input._shape}: "
            f"{op} will broadcast them, which is rarely meant. Give both the same shape.",
            stacklevel=4,
        )


def _require_same_shape(op: str, input: Tensor, name: str, other: Tensor) -> None:
    if arguments.tensor(op, "input", input)._shape != arguments.tensor(op, name, other)._shape:
        raise ValueError(f"{op}: {name} {other._shape} must have the input's shape {input._shape}")


def _scaled(op: str, losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses
    if not shapes.expands_to(weight._shape, losses._shape):
        raise RuntimeError(f"{op}: weight {weight._shape} does not broadcast to {losses._shape}")
    return (losses * weight).to(losses.dtype)


def _weighted(op: str, losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(losses, reduction)
    _require_same_shape(op, losses, "weight", weight)
    if reduction == "mean":
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


@declare("function")
@rounds_once
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """(input - target)^2

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    _warn_if_broadcast("mse_loss", input, target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return _weighted("mse_loss", table._mse_loss(input, target), weight, reduction)


@declare("function")
@rounds_once
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """|input - target|

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    _warn_if_broadcast("l1_loss", input, target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    input, target = autocast.float32(input, target)
    return _weighted("l1_loss", (input - target).abs(), weight, reduction)


@declare("function")
@rounds_once
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and a straight line beyond.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    if delta <= 0:
        raise RuntimeError(f"huber_loss: delta must be positive, but is {delta}")
    _warn_if_broadcast("huber_loss", input, target)
    if weight is not None:
        _require_same_shape("huber_loss", input, "weight", weight)
    losses = table._huber_loss(input, target, float(delta))
    return reduced(_scaled("huber_loss", losses, weight), reduction)


@declare("function")
@rounds_once
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """`huber_loss` over its threshold `beta`, so that the outer slope is 1.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss: beta must not be negative, but is {beta}")
    if beta == 0:
        return l1_loss(input, target, size_average, reduce, reduction)
    _warn_if_broadcast("smooth_l1_loss", input, target)
    losses = table._huber_loss(input, target, float(beta))
    return reduced(losses if beta == 1 else losses / beta, reduction, size_average, reduce)


def _require_probabilities(op: str, name: str, tensor: Tensor) -> None:
    table._require_within(tensor.detach().to_dense(), 0.0, 1.0, f"{op} {name}")


@declare("function")
@rounds_once
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-target * log(input) - (1 - target) * log(1 - input). Each log is at least -100.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    op = "binary_cross_entropy"
    _require_same_shape(op, input, "target", target)
    input, target = autocast.float32(input, target)
    if target.dtype is not input.dtype:
        raise RuntimeError(
            f"{op}: the input is {input.dtype}, but target is {target.dtype}. "
            f"Use target.to({input.dtype})."
        )
    for name, tensor in (("input", input), ("target", target)):
        _require_probabilities(op, name, tensor)
    losses = _scaled(op, table._binary_cross_entropy(input, target), weight)
    return reduced(losses, reduction, size_average, reduce)


@declare("function")
@rounds_once
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), without overflow. `pos_weight` scales the 1s.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    op = "binary_cross_entropy_with_logits"
    _require_same_shape(op, input, "target", target)
    input, target = autocast.float32(input, target)
    if not target.is_floating_point():
        raise RuntimeError(
            f"{op}: target must be floating-point, not {target.dtype}. Use .float()."
        )
    if pos_weight is not None and not shapes.expands_to(pos_weight._shape, input._shape):
        raise RuntimeError(
            f"{op}: pos_weight {pos_weight._shape} does not broadcast to {input._shape}"
        )
    positive = 1.0 if pos_weight is None else pos_weight
    losses = table._binary_cross_entropy_with_logits(input, target, positive).to(target.dtype)
    return reduced(_scaled(op, losses, weight), reduction, size_average, reduce)


@declare("function")
@rounds_once
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target * (log(target) - input). The reduction "batchmean" gives the true divergence.

    Input and target are (N, ...). The input holds log-probabilities, and with `log_target` so does
    the target. "batchmean" divides the sum by N, and "mean" by the number of elements.
    """
    input, target = autocast.float32(input, target)
    for operand in (input, target):
        dtypes.require("kl_div", operand.dtype, "float")
    if log_target:
        losses = target.exp() * (target - input)
    else:
        losses = target.xlogy(target) - target * input
    if reduction == "batchmean" and size_average is reduce is None:
        return losses.sum() / (len(input) if input.ndim else 1)
    return reduced(losses, reduction, size_average, reduce)


@declare("function")
@rounds_once
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """rate - target * log(rate). `full` adds Stirling's estimate of log(target!).

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    input, target = autocast.float32(input, target)
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        stirling = target * target.log() - target + 0.5 * (math.tau * target).log()
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return reduced(losses, reduction, size_average, reduce)


@declare("function")
@rounds_once
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """(log(var) + (input - target)^2 / var) / 2. `full` adds the constant log(2 pi) / 2.

    Input and target are (N, ...). `var` is a number, or has their shape, or lacks the last
    dimension. `reduction` is "mean", "sum", or "none" for the input's shape.
    """
    var = var if isinstance(var, Tensor) else input.new_full(input._shape, var)
    if var._shape == input._shape[:-1]:
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim or not shapes.expands_to(var._shape, input._shape):
        raise ValueError(f"gaussian_nll_loss: var {var._shape} does not fit input {input._shape}")
    if not var.is_meta and (var < 0).any():
        raise ValueError("gaussian_nll_loss: var has negative entries")
    var = var + (eps - var.detach()).relu()  # clamped, but with its gradient
    losses = 0.5 * (var.log() + (input - target).square() / var)
    return reduced(losses + 0.5 * math.log(math.tau) if full else losses, reduction)


@declare("function")
@rounds_once
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """log(1 + exp(-target * input)), for targets of 1 and -1.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    input, target = autocast.float32(input, target)
    return reduced(-table.logsigmoid(input * target), reduction, size_average, reduce)


@declare("function")
@rounds_once
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Binary cross entropy from logits, averaged over the labels in the last dimension.

    The input is (N, C), and so is the target, of zeros and ones. `reduction` is "mean", "sum", or
    "none" for (N,).
    """
    losses = table._binary_cross_entropy_with_logits(input, target, 1.0)
    losses = losses if weight is None else losses * weight
    return reduced(losses.mean(-1), reduction, size_average, reduce)


@declare("function")
@rounds_once
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """input where target is 1, and max(0, margin - input) where it is -1.

    Input and target have one shape, (...). `reduction` is "mean", "sum", or "none" for a loss of
    that shape.
    """
    (input,) = autocast.float32(input)
    apart = (margin - input).clamp_min(0).masked_fill(target == 1, 0)
    return reduced(apart + input.masked_fill(target == -1, 0), reduction, size_average, reduce)


@declare("function")
@rounds_once
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin - target * (input1 - input2))

    All three are (N,). The target is 1 where input1 should be the larger, and else -1. `reduction`
    is "mean", "sum", or "none" for (N,).
    """
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError(
            f"margin_ranking_loss: shapes {input1._shape}, {input2._shape} and {target._shape} "
            "must have the same number of dimensions"
        )
    input1, input2, target = autocast.float32(input1, input2, target)
    losses = (float(margin) - target * (input1 - input2)).clamp_min(0)
    return reduced(losses, reduction, size_average, reduce)
