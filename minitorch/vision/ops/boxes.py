"""Boxes as rows `(x1, y1, x2, y2)`, with the top left corner first."""

from collections.abc import Sequence

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.vision.ops import overlaps

FORMATS = ("xyxy", "xywh", "cxcywh")


def _require_boxes(op: str, boxes: Tensor) -> None:
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"{op}: expected boxes of shape (..., 4), got {list(boxes.shape)}")


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Boxes (..., 4) between "xyxy", "xywh" (corner and size) and "cxcywh" (centre and size)."""
    if in_fmt not in FORMATS or out_fmt not in FORMATS:
        raise ValueError(f"box_convert: the formats are {FORMATS}, got {in_fmt!r} and {out_fmt!r}")
    _require_boxes("box_convert", boxes)
    if in_fmt == out_fmt:
        return boxes.clone()
    first, second = boxes[..., :2], boxes[..., 2:]
    if in_fmt == "xywh":
        second = first + second
    elif in_fmt == "cxcywh":
        first, second = first - second / 2, first + second / 2
    if out_fmt == "xywh":
        second = second - first
    elif out_fmt == "cxcywh":
        first, second = (first + second) / 2, second - first
    return ops.cat([first, second], -1)


def _corners(boxes: Tensor, fmt: str) -> Tensor:
    return box_convert(overlaps.widened(boxes), fmt, "xyxy")


def _pairs(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> tuple[Tensor, Tensor]:
    return _corners(boxes1, fmt)[..., :, None, :], _corners(boxes2, fmt)[..., None, :, :]


def box_area(boxes: Tensor, fmt: str = "xyxy") -> Tensor:
    """The area of each of the boxes (..., 4)."""
    return overlaps.area(_corners(boxes, fmt))


def box_iou(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> Tensor:
    """Intersection over union for each pair: (..., N, 4) and (..., M, 4) give (..., N, M)."""
    return overlaps.iou(*_pairs(boxes1, boxes2, fmt))


def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """`box_iou`, less the share of the smallest box around both that neither covers."""
    return overlaps.generalized(*_pairs(boxes1, boxes2))


def distance_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """`box_iou`, less a penalty for the distance between the centres."""
    a, b = _pairs(boxes1, boxes2)
    return overlaps.iou(a, b) - overlaps.distance_penalty(a, b, eps)


def complete_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """`distance_box_iou`, less a penalty for different ratios of width to height."""
    a, b = _pairs(boxes1, boxes2)
    iou = overlaps.iou(a, b)
    return iou - overlaps.distance_penalty(a, b, eps) - overlaps.shape_penalty(a, b, iou, eps)


def _survivors(corners: np.ndarray, rivals: np.ndarray, threshold: float) -> list[int]:
    """Those of the `rivals`, which are rows with the best first, that no better one covers."""
    x1, y1, x2, y2 = corners.T
    areas, kept = (x2 - x1) * (y2 - y1), []
    while len(rivals):
        best, rivals = rivals[0], rivals[1:]
        kept.append(best)
        width = np.minimum(x2[best], x2[rivals]) - np.maximum(x1[best], x1[rivals])
        height = np.minimum(y2[best], y2[rivals]) - np.maximum(y1[best], y1[rivals])
        shared = np.maximum(width, 0) * np.maximum(height, 0)
        with np.errstate(invalid="ignore", divide="ignore"):  # empty boxes cover nothing
            iou = shared / (areas[best] + areas[rivals] - shared)
        rivals = rivals[~(iou > np.float64(threshold))]
    return kept


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """`nms` in which a box competes only with those of the same category in `idxs` (N,)."""
    if boxes.shape[1:] != (4,) or not boxes.shape[:1] == scores.shape == idxs.shape:
        raise RuntimeError(
            f"nms: expected boxes of shape (N, 4), with N scores and categories, but got "
            f"{list(boxes.shape)}, {list(scores.shape)} and {list(idxs.shape)}"
        )
    order = scores.detach().argsort(descending=True, stable=True)
    corners = overlaps.widened(boxes)[order].numpy(force=True)
    categories = idxs[order].numpy(force=True)
    groups = (np.flatnonzero(categories == category) for category in np.unique(categories))
    kept = sorted(row for group in groups for row in _survivors(corners, group, iou_threshold))
    return order[ops.tensor(kept, dtype=dtypes.int64, device=order.device)]


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Non-maximum suppression of boxes (N, 4) with scores (N,): the rows that stay, best first.

    A box goes if its `box_iou` with a better one that stays is above the threshold.
    """
    return batched_nms(boxes, scores, ops.zeros_like(scores, dtype=dtypes.int64), iou_threshold)


def remove_small_boxes(boxes: Tensor, min_size: float) -> Tensor:
    """The rows of the boxes (N, 4) whose sides are both at least `min_size`."""
    _require_boxes("remove_small_boxes", boxes)
    return (overlaps.sides(boxes) >= min_size).all(-1).nonzero()[:, 0]


def clip_boxes_to_image(boxes: Tensor, size: Sequence[int]) -> Tensor:
    """The boxes (..., 4), cut to an image of `(height, width)`."""
    height, width = size
    x, y = boxes[..., 0::2].clamp(0, width), boxes[..., 1::2].clamp(0, height)
    return ops.stack([x, y], -1).reshape(boxes.shape)


def masks_to_boxes(masks: Tensor) -> Tensor:
    """For masks (N, H, W), the first and last column and row that are set: (N, 4).

    An empty mask gives zeros.
    """
    if masks.ndim != 3:
        raise ValueError(f"masks_to_boxes: expected shape (N, H, W), got {list(masks.shape)}")
    boxes = ops.zeros(len(masks), 4, dtype=dtypes.float32, device=masks.device)
    for box, mask in zip(boxes, masks, strict=True):
        if len(points := mask.nonzero().flip(1)):
            box.copy_(ops.cat([points.amin(0), points.amax(0)]))
    return boxes
