"""How well boxes `a` and `b` overlap. Both have the shape (..., 4), and they broadcast."""

import math

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor


def widened(boxes: Tensor) -> Tensor:
    """The boxes in a dtype that can hold their areas."""
    wide = dtypes.float32 if boxes.is_floating_point() else dtypes.int32
    return boxes.to(wide) if boxes.dtype.itemsize < 4 else boxes


def sides(boxes: Tensor) -> Tensor:
    """Widths and heights, in the last dimension."""
    return boxes[..., 2:] - boxes[..., :2]


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def area(boxes: Tensor) -> Tensor:
    return _area(sides(boxes))


def _intersection_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    shared = ops.minimum(a[..., 2:], b[..., 2:]) - ops.maximum(a[..., :2], b[..., :2])
    intersection = _area(shared.clamp(min=0))
    return intersection, area(a) + area(b) - intersection


def _hull(a: Tensor, b: Tensor) -> Tensor:
    """The sides of the smallest box around both."""
    return ops.maximum(a[..., 2:], b[..., 2:]) - ops.minimum(a[..., :2], b[..., :2])


def iou(a: Tensor, b: Tensor, eps: float = 0) -> Tensor:
    intersection, union = _intersection_and_union(a, b)
    return intersection / (union + eps)


def generalized(a: Tensor, b: Tensor, eps: float = 0) -> Tensor:
    intersection, union = _intersection_and_union(a, b)
    hull = _area(_hull(a, b))
    return intersection / (union + eps) - (hull - union) / (hull + eps)


def distance_penalty(a: Tensor, b: Tensor, eps: float) -> Tensor:
    """The squared distance of the centres, over the squared diagonal of the hull."""
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    return apart.square().sum(-1) / (_hull(a, b).square().sum(-1) + eps)


def shape_penalty(a: Tensor, b: Tensor, overlap: Tensor, eps: float) -> Tensor:
    """How much the ratios of width to height differ. It counts more as the `overlap` grows."""
    first, second = (ops.atan(x[..., 0] / x[..., 1]) for x in (sides(a), sides(b)))
    mismatch = 4 / math.pi**2 * (first - second).square()
    return (mismatch / (1 - overlap + mismatch + eps)).detach() * mismatch
