"""Where boxes go when their image is moved. The options are those of the function for images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain
from minitorch.vision.ops import box_area, box_convert, clip_boxes_to_image, overlaps
from minitorch.vision.transforms.functional import geometry, warping
from minitorch.vision.tv_tensors import BoundingBoxes, BoundingBoxFormat, wrap


def _name(format: Any) -> str:
    return BoundingBoxFormat(format).value.lower()


def _corners(boxes: BoundingBoxes) -> Tensor:
    return box_convert(as_plain(boxes), _name(boxes.format), "xyxy")


def _from_corners(corners: Tensor, like: BoundingBoxes, **changes: Any) -> BoundingBoxes:
    boxes = box_convert(corners, "xyxy", _name(like.format))
    return wrap(boxes.to(like.dtype), like=like, **changes)


def convert_bounding_box_format(
    inpt: Tensor, old_format: Any = None, new_format: Any = None
) -> Tensor:
    """Boxes in another `BoundingBoxFormat`. Only a plain tensor needs `old_format`."""
    if isinstance(inpt, BoundingBoxes):
        plain = convert_bounding_box_format(as_plain(inpt), inpt.format, new_format)
        return wrap(plain, like=inpt, format=BoundingBoxFormat(new_format))
    return box_convert(inpt, _name(old_format), _name(new_format)).to(inpt.dtype)


def clamp_bounding_boxes(inpt: BoundingBoxes) -> BoundingBoxes:
    """The boxes, cut to their image unless their `clamping_mode` is None."""
    if inpt.clamping_mode is None:
        return wrap(inpt.clone(), like=inpt)
    return _from_corners(clip_boxes_to_image(_corners(inpt), inpt.canvas_size), inpt)


def sanitize_bounding_boxes(
    bounding_boxes: BoundingBoxes, *, min_size: float = 1.0, min_area: float = 1.0
) -> tuple[BoundingBoxes, Tensor]:
    """The boxes that are large enough and lie inside their image, and the mask that picks them."""
    corners = _corners(bounding_boxes)
    is_inside = (corners == clip_boxes_to_image(corners, bounding_boxes.canvas_size)).all(1)
    is_large = (overlaps.sides(corners) >= min_size).all(1) & (box_area(corners) >= min_area)
    keep = is_inside & is_large
    return wrap(bounding_boxes[keep], like=bounding_boxes), keep


def _mapped(boxes: BoundingBoxes, matrix: Any, shape: Sequence[int], cut: bool = True) -> Any:
    """The boxes around `matrix @ (x, y, 1)` of the corners, on an image of a new shape."""
    points = _corners(boxes).double()[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    forward = points.new_tensor(np.array(matrix, float))
    moved = points @ forward[:, :2].T + forward[:, 2]
    points = moved[..., :2] / moved[..., 2:]
    corners = ops.cat([points.amin(1), points.amax(1)], 1)
    result = _from_corners(corners, boxes, canvas_size=tuple(shape))
    return clamp_bounding_boxes(result) if cut else result


def _shift(x: float, y: float) -> list[list[float]]:
    return [[1, 0, x], [0, 1, y], [0, 0, 1]]


def hflip(boxes: BoundingBoxes) -> BoundingBoxes:
    mirror = [[-1, 0, boxes.canvas_size[1]], [0, 1, 0], [0, 0, 1]]
    return _mapped(boxes, mirror, boxes.canvas_size, cut=False)


def vflip(boxes: BoundingBoxes) -> BoundingBoxes:
    mirror = [[1, 0, 0], [0, -1, boxes.canvas_size[0]], [0, 0, 1]]
    return _mapped(boxes, mirror, boxes.canvas_size, cut=False)


def resize(boxes: BoundingBoxes, size: Any, max_size: Any = None, **_: Any) -> BoundingBoxes:
    height, width = boxes.canvas_size
    shape = geometry.resized_shape(height, width, size, max_size)
    return _mapped(boxes, np.diag([shape[1] / width, shape[0] / height, 1]), shape, cut=False)


def crop(boxes: BoundingBoxes, top: int, left: int, height: int, width: int) -> BoundingBoxes:
    return _mapped(boxes, _shift(-left, -top), (height, width))


def center_crop(boxes: BoundingBoxes, output_size: Any) -> BoundingBoxes:
    return crop(boxes, *geometry.central_box(boxes.canvas_size, output_size))


def resized_crop(
    boxes: BoundingBoxes, top: int, left: int, height: int, width: int, size: Any, **_: Any
) -> BoundingBoxes:
    return resize(crop(boxes, top, left, height, width), size)


def pad(boxes: BoundingBoxes, padding: Any, padding_mode: str, **_: Any) -> BoundingBoxes:
    if padding_mode != "constant":
        raise ValueError(f"pad: boxes need a constant border, for {padding_mode!r} repeats objects")
    (left, top, right, bottom), (height, width) = geometry.border(padding), boxes.canvas_size
    return crop(boxes, -top, -left, top + height + bottom, left + width + right)


def affine(boxes: BoundingBoxes, interpolation: Any, fill: Any, **moves: Any) -> BoundingBoxes:
    to_source = warping.affinity(boxes.canvas_size[::-1], **moves)
    return _mapped(boxes, np.linalg.inv(to_source), boxes.canvas_size)


def rotate(boxes: BoundingBoxes, interpolation: Any, fill: Any, **turn: Any) -> BoundingBoxes:
    to_source, size = warping.rotation(boxes.canvas_size[::-1], **turn)
    return _mapped(boxes, np.linalg.inv(to_source), size[::-1])


def perspective(boxes: BoundingBoxes, startpoints: Any, endpoints: Any, **_: Any) -> BoundingBoxes:
    return _mapped(boxes, warping.homography(endpoints, startpoints), boxes.canvas_size)
