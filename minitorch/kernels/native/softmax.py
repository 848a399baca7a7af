"""Logsumexp, softmax and cross entropy, with their gradients."""

from typing import Any

from minitorch.core import specs
from minitorch.core.shapes import Shape
from minitorch.kernels.drafts import Argument, Draft, Place
from minitorch.kernels.native.lines import along, working_dtype


def logsumexp(plan: Draft, self: Place, dim: Shape, keepdim: bool) -> None:
    along(plan, "logsumexp", dim, self, plan.result())


def logsumexp_backward(plan: Draft, grad: Place, input: Place, dim: Shape) -> None:
    along(plan, "softmax", dim, input, plan.output(), grad)


def softmax(plan: Draft, self: Place, dim: int) -> None:
    plan.fits_any_size = True
    along(plan, "softmax", (dim,), self, plan.result())


def log_softmax(plan: Draft, self: Place, dim: int) -> None:
    plan.fits_any_size = True
    along(plan, "log_softmax", (dim,), self, plan.result())


def softmax_backward(plan: Draft, grad: Place, output: Place, dim: int, logarithm: bool) -> None:
    plan.fits_any_size = True
    kernel = "log_softmax_backward" if logarithm else "softmax_backward"
    along(plan, kernel, (dim,), output, grad, plan.output())


def _loss_operands(
    scores: Place, target: Place, weight: Place | None, logsumexp: Place
) -> tuple[Place, Place, Place | None, Place, Place]:
    """A sample's logsumexp is kept as two terms."""
    ones = (1,) * (scores.ndim - 2)
    weight = weight and weight.viewed((1, *weight.shape, *ones), (1, *weight.strides, *ones))
    strides = logsumexp.strides
    peak, rest = (logsumexp.viewed(target.shape, strides[1:], shift) for shift in (0, strides[0]))
    return scores, target, weight, peak, rest


def cross_entropy(
    plan: Draft,
    scores: Place,
    target: Place,
    weight: Place | None,
    ignore_index: int,
    smoothing: Argument,
    reduction: str,
    are_logits: bool,
) -> Any:
    if not scores.spec.numel:
        return NotImplemented
    dtype, loss = working_dtype(scores.dtype), plan.result()
    logsumexp = plan.result(1, specs.like(scores.spec, (2, *target.shape), dtype))
    divisor = plan.result(2, specs.like(scores.spec, (), dtype))
    losses = loss if reduction == "none" else plan.temporary(target.shape, dtype)
    shares = plan.temporary(target.shape, dtype) if reduction == "mean" else None
    operands = *_loss_operands(scores, target, weight, logsumexp), losses, shares
    along(plan, "cross_entropy", (1,), *operands, numbers=(ignore_index, smoothing, are_logits))
    if reduction == "none":
        return plan.copy(divisor, 1)
    return along(plan, "reduce_losses", range(target.ndim), losses, shares, loss, divisor)


def cross_entropy_backward(
    plan: Draft,
    grad: Place,
    scores: Place,
    target: Place,
    weight: Place | None,
    ignore_index: int,
    smoothing: Argument,
    reduction: str,
    are_logits: bool,
    logsumexp: Place,
    divisor: Place,
) -> Any:
    if not scores.spec.numel:
        return NotImplemented
    operands = *_loss_operands(scores, target, weight, logsumexp), grad, divisor, plan.output()
    numbers = ignore_index, smoothing, are_logits
    return along(plan, "cross_entropy_backward", (1,), *operands, numbers=numbers)
