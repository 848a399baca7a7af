"""The losses of detectors. `reduction` is "none", "mean" or "sum"."""

from minitorch import nn
from minitorch.core.tensor import Tensor
from minitorch.vision.ops import overlaps


def _reduced(loss: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', got {reduction!r}")
    if reduction == "none":
        return loss
    return loss.mean() if reduction == "mean" and loss.numel() else loss.sum()


def _floats(*boxes: Tensor) -> list[Tensor]:
    return [x if x.is_floating_point() else x.float() for x in boxes]


def sigmoid_focal_loss(
    inputs: Tensor, targets: Tensor, alpha: float = 0.25, gamma: float = 2, reduction: str = "none"
) -> Tensor:
    """Binary cross entropy of logits, times `(1 - p) ** gamma` where the target has chance `p`.

    Positive targets weigh `alpha` and negative ones `1 - alpha`, unless `alpha` is -1.
    """
    if not 0 <= alpha <= 1 and alpha != -1:
        raise ValueError(f"sigmoid_focal_loss: alpha must lie in [0, 1] or be -1, got {alpha}")
    loss = nn.functional.binary_cross_entropy_with_logits(inputs, targets, reduction="none")
    positive = inputs.sigmoid()
    loss = loss * (1 - (positive * targets + (1 - positive) * (1 - targets))) ** gamma
    if alpha >= 0:
        loss = loss * (alpha * targets + (1 - alpha) * (1 - targets))
    return _reduced(loss, reduction)


def generalized_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus the `generalized_box_iou` of matching rows of two tensors (..., 4)."""
    a, b = _floats(boxes1, boxes2)
    return _reduced(1 - overlaps.generalized(a, b, eps), reduction)


def distance_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus the `distance_box_iou` of matching rows of two tensors (..., 4)."""
    a, b = _floats(boxes1, boxes2)
    return _reduced(1 - overlaps.iou(a, b, eps) + overlaps.distance_penalty(a, b, eps), reduction)


def complete_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """One minus the `complete_box_iou` of matching rows of two tensors (..., 4)."""
    a, b = _floats(boxes1, boxes2)
    iou = overlaps.iou(a, b, eps)
    penalties = overlaps.distance_penalty(a, b, eps) + overlaps.shape_penalty(a, b, iou, eps)
    return _reduced(1 - iou + penalties, reduction)
