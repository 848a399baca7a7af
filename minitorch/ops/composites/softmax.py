"""Logsumexp, softmax's derivative, and cross entropy."""

from minitorch.core.requests import Requests
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.composites.pullback import pull_back
from minitorch.ops.derivatives.reducing import with_kept_dims
from minitorch.ops.generated import functions as table


def _shift(input: Tensor, dim: Shape) -> Tensor:
    """What keeps the exponentials in range."""
    if not input.numel():
        return input.detach().sum(dim, True)
    return input.detach().amax(dim, True).nan_to_num(0.0, 0.0, 0.0)


def logsumexp(self: Tensor, dim: Shape, keepdim: bool) -> Tensor:
    shift = _shift(self, dim)
    total = (self - shift).exp().sum(dim, keepdim)
    return total.log() + shift.reshape(total._shape)


def logsumexp_backward(grad: Tensor, input: Tensor, dim: Shape) -> Tensor:
    powers = (input - _shift(input, dim)).exp()
    return powers * (with_kept_dims(grad, input._shape, dim) / powers.sum(dim, True))


def softmax_backward(grad: Tensor, output: Tensor, dim: int, logarithm: bool) -> Tensor:
    if logarithm:
        return grad - output.exp() * grad.sum(dim, keepdim=True)
    return output * (grad - (grad * output).sum(dim, keepdim=True))


def cross_entropy(
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    are_logits: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    classes = scores.shape[1]
    ignored = target == ignore_index
    target = target.masked_fill(ignored, 0)
    op, logs = ("cross_entropy", scores.log_softmax(1)) if are_logits else ("nll_loss", scores)
    picked = table._gather(logs, 1, target.unsqueeze(1), op).squeeze(1)
    weight = scores.new_ones(classes) if weight is None else weight
    shares = weight[target]
    losses = -picked * shares
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing * (logs.movedim(1, -1) * weight).mean(-1)
    losses = losses.masked_fill(ignored, 0)
    divisor = shares.masked_fill(ignored, 0).sum() if reduction == "mean" else weight.new_ones(())
    return losses if reduction == "none" else losses.sum() / divisor, scores.new_empty(0), divisor


def cross_entropy_backward(
    grad: Tensor,
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    are_logits: bool,
    logsumexp: Tensor,
    divisor: Tensor,
    requests: Requests,
) -> Tensor | None:
    options = (target, weight, ignore_index, smoothing, reduction, are_logits)
    return pull_back(lambda x: cross_entropy(x, *options), [scores], [grad], requests)[0]
