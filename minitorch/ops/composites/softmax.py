"""Softmax's derivative, and cross entropy."""

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.ops.composites.pullback import pull_back
from minitorch.ops.generated import functions as table


def softmax_backward(grad: Tensor, output: Tensor, dim: int, logarithm: bool) -> Tensor:
    if logarithm:
        return grad - output.exp() * grad.sum(dim, keepdim=True)
    return output * (grad - (grad * output).sum(dim, keepdim=True))


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
) -> tuple[Tensor, Tensor, Tensor]:
    classes = logits.shape[1]
    ignored = target == ignore_index
    target = target.masked_fill(ignored, 0)
    weight = logits.new_ones(classes) if weight is None else weight
    surprise = -logits.log_softmax(1) * weight
    losses = table._gather(surprise, 1, target.unsqueeze(1), "cross_entropy").squeeze(1)
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * surprise.mean(1)
    losses = losses.masked_fill(ignored, 0)
    divisor = (
        weight[target].masked_fill(ignored, 0).sum() if reduction == "mean" else weight.new_ones(())
    )
    return losses if reduction == "none" else losses.sum() / divisor, logits.new_empty(0), divisor


def cross_entropy_backward(
    grad: Tensor,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    logsumexp: Tensor,
    divisor: Tensor,
    requests: Requests,
) -> Tensor | None:
    options = (target, weight, ignore_index, smoothing, reduction)
    return pull_back(lambda x: cross_entropy(x, *options), [logits], [grad], requests)[0]
