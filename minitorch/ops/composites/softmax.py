"""Softmax's derivative, and cross entropy."""

from minitorch.core.requests import Requests
from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds
from minitorch.ops.composites.pullback import pull_back


def softmax_backward(grad: Tensor, output: Tensor, dim: int, logarithm: bool) -> Tensor:
    if logarithm:
        return grad - output.exp() * grad.sum(dim, keepdim=True)
    return output * (grad - (grad * output).sum(dim, keepdim=True))


def require_classes(op: str, target: Tensor, count: int) -> None:
    def error(wrong: int) -> IndexError:
        return IndexError(f"{op}: Target {wrong} is out of bounds for {count} classes")

    bounds.require_within(target.to_dense(), 0, count - 1, error)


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
    require_classes("cross_entropy", target, classes)
    weight = logits.new_ones(classes) if weight is None else weight
    surprise = -logits.log_softmax(1) * weight
    losses = surprise.gather(1, target.unsqueeze(1)).squeeze(1)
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
