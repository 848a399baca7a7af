"""Rotations and other warps. Each output pixel looks up where it comes from."""

import itertools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.vision import _pillow
from minitorch.vision.transforms.functional.conversion import (
    Image,
    as_floats,
    get_image_size,
    is_tensor,
    pil_to_tensor,
    rounded_to,
    to_pil_image,
)
from minitorch.vision.transforms.functional.geometry import (
    BILINEAR,
    NEAREST,
    InterpolationMode,
    pair,
    pillow_colour,
)

Point = Sequence[float]


def affinity(
    size: Point,
    angle: float,
    translate: Point = (0, 0),
    scale: float = 1,
    shear: Any = 0,
    center: Point | None = None,
) -> np.ndarray:
    """The 3x3 matrix that undoes `affine` on an image of `(width, height)`."""
    if scale <= 0:
        raise ValueError(f"affine: scale must be positive, got {scale}")
    shear = (shear, 0) if isinstance(shear, numbers.Number) else pair("affine", shear)
    centre = np.divide(size, 2) if center is None else np.array(center, float)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    slant_x, slant_y = np.tan(np.radians(shear))
    linear = np.array([[1, slant_x], [0, 1]]) @ [[1, 0], [slant_y, 1]] @ [[cos, sin], [-sin, cos]]
    linear /= scale
    offset = centre - linear @ np.add(centre, translate)
    return np.vstack([np.column_stack([linear, offset]), [0, 0, 1]])


def _sample(img: Tensor, x: np.ndarray, y: np.ndarray, interpolation: Any, fill: Any) -> Tensor:
    """The image at these columns and rows, which need not be whole."""
    mode = InterpolationMode(interpolation)
    if mode not in (NEAREST, BILINEAR):
        raise ValueError(f"A tensor is warped with NEAREST or BILINEAR, not with {mode.name}")
    width, height = get_image_size(img)
    if mode is NEAREST:
        x, y = np.rint(x), np.rint(y)

    source = as_floats(img)
    result: Any = 0
    covered: Any = 0
    for down, across in itertools.product(range(1 if mode is NEAREST else 2), repeat=2):
        row, column = np.floor(y).astype(int) + down, np.floor(x).astype(int) + across
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        weight = source.new_tensor((1 - abs(y - row)) * (1 - abs(x - column)) * inside)
        taps = source[..., ops.from_numpy(row * inside), ops.from_numpy(column * inside)]
        result, covered = result + taps.where(weight != 0, 0) * weight, covered + weight
    if fill is not None:
        colour = source.new_tensor(fill).reshape(-1, *[1] * min(img.ndim - 1, 2))
        result = result * covered + colour * (1 - covered)
    return rounded_to(img.dtype, result)


def _warp(img: Image, matrix: np.ndarray, size: Point, interpolation: Any, fill: Any) -> Image:
    """Resample at `matrix @ (x, y, 1)`, on a canvas of `size`."""
    if is_tensor("warp", img):
        x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
        x, y, depth = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)
        return _sample(img, x / depth - 0.5, y / depth - 0.5, interpolation, fill)
    kinds = _pillow.module().Transform
    mapping = kinds.PERSPECTIVE if matrix[2, :2].any() else kinds.AFFINE, matrix.ravel().tolist()
    resample, colour = InterpolationMode(interpolation).pillow_filter, pillow_colour(img, fill)
    return _pillow.interpolated(
        img, lambda x: x.transform(tuple(size), *mapping, resample, fillcolor=colour)
    )


def rotation(size: Point, angle: float, expand: bool, center: Point | None) -> tuple[Any, Any]:
    """The matrix of `rotate` for an image of `(width, height)`, and the size of its result."""
    matrix = affinity(size, -angle, center=center)
    if not expand:
        return matrix, size
    width, height = size
    corners = (matrix @ [[0, width, 0, width], [0, 0, height, height], [1] * 4])[:2].round(4)
    canvas = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int)
    matrix[:2, 2] += matrix[:2, :2] @ (size - canvas) / 2
    return matrix, canvas.tolist()


def homography(startpoints: Sequence[Point], endpoints: Sequence[Point]) -> np.ndarray:
    """The matrix that takes each of four `endpoints` back to its start."""
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError(f"perspective: needs 4 points (x, y) each, got {startpoints}, {endpoints}")
    equations = []
    for (u, v), (x, y) in zip(startpoints, endpoints, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    solution = np.linalg.lstsq(equations, np.ravel(startpoints))[0].astype(np.float32)
    return np.append(solution, 1.0).reshape(3, 3).astype(float)


def affine(
    img: Image,
    angle: float,
    translate: Point,
    scale: float,
    shear: Any,
    interpolation: Any = NEAREST,
    fill: Any = None,
    center: Point | None = None,
) -> Image:
    """Shear, scale and turn clockwise (in degrees) about `center`, then move by `(x, y)`."""
    size = get_image_size(img)
    matrix = affinity(size, angle, translate, scale, shear, center)
    return _warp(img, matrix, size, interpolation, fill)


def rotate(
    img: Image,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Point | None = None,
    fill: Any = None,
) -> Image:
    """Turn anticlockwise by `angle` degrees. With `expand`, the result holds the whole image."""
    if not is_tensor("rotate", img):
        resample = InterpolationMode(interpolation).pillow_filter
        colour = pillow_colour(img, fill)
        return _pillow.interpolated(
            img, lambda x: x.rotate(angle, resample, expand, center, fillcolor=colour)
        )
    return _warp(img, *rotation(get_image_size(img), angle, expand, center), interpolation, fill)


def perspective(
    img: Image,
    startpoints: Sequence[Point],
    endpoints: Sequence[Point],
    interpolation: Any = BILINEAR,
    fill: Any = None,
) -> Image:
    """The view in which the four `startpoints`, each `(x, y)`, lie at the `endpoints`."""
    matrix = homography(startpoints, endpoints)
    return _warp(img, matrix, get_image_size(img), interpolation, fill)


def elastic_transform(
    img: Image, displacement: Tensor, interpolation: Any = BILINEAR, fill: Any = None
) -> Image:
    """Each pixel comes from `displacement` (1, H, W, 2) away, in halves of the width and height."""
    if not is_tensor("elastic_transform", img):
        moved = elastic_transform(pil_to_tensor(img), displacement, interpolation, fill)
        return to_pil_image(moved, img.mode)
    width, height = get_image_size(img)
    if displacement.shape != (1, height, width, 2):
        raise ValueError(
            f"elastic_transform: expected a displacement of shape {[1, height, width, 2]}, "
            f"got {list(displacement.shape)}"
        )
    across, down = displacement[0].numpy().transpose(2, 0, 1)
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    return _sample(img, x + across * width / 2, y + down * height / 2, interpolation, fill)
