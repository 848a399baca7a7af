"""Rotations and other affine maps. Each output pixel looks up where it comes from."""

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
    rounded_to,
)
from minitorch.vision.transforms.functional.geometry import (
    BILINEAR,
    NEAREST,
    InterpolationMode,
    pair,
    pillow_colour,
)

Point = Sequence[float]


def _to_source(
    centre: Any, angle: float, translate: Point = (0, 0), scale: float = 1, shear: Point = (0, 0)
) -> np.ndarray:
    """The 2x3 matrix that undoes a shear, scaling and clockwise turn about `centre`, and a move."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    slant_x, slant_y = np.tan(np.radians(shear))
    linear = np.array([[1, slant_x], [0, 1]]) @ [[1, 0], [slant_y, 1]] @ [[cos, sin], [-sin, cos]]
    linear /= scale
    return np.column_stack([linear, centre - linear @ np.add(centre, translate)])


def _warp(img: Tensor, matrix: np.ndarray, size: Point, interpolation: Any, fill: Any) -> Tensor:
    """Resample at `matrix @ (x, y, 1)` on a canvas of `size` that is centred on the image."""
    mode = InterpolationMode(interpolation)
    if mode not in (NEAREST, BILINEAR):
        raise ValueError(f"A tensor is warped with NEAREST or BILINEAR, not with {mode.name}")
    width, height = get_image_size(img)
    grid = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    centres = [
        axis + (old - new + 1) / 2
        for axis, old, new in zip(grid, (width, height), size, strict=True)
    ]
    x, y = np.tensordot(matrix, [*centres, np.ones_like(centres[0])], 1) - 0.5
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


def _centre(img: Image, center: Point | None) -> np.ndarray:
    return np.divide(get_image_size(img), 2) if center is None else np.array(center, float)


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
    if scale <= 0:
        raise ValueError(f"affine: scale must be positive, got {scale}")
    shear = (shear, 0) if isinstance(shear, numbers.Number) else pair("affine", shear)
    matrix = _to_source(_centre(img, center), angle, translate, scale, shear)
    if is_tensor("affine", img):
        return _warp(img, matrix, get_image_size(img), interpolation, fill)
    mapping = _pillow.module().Transform.AFFINE, matrix.ravel().tolist()
    resample, colour = InterpolationMode(interpolation).pillow_filter, pillow_colour(img, fill)
    return _pillow.interpolated(
        img, lambda x: x.transform(x.size, *mapping, resample, fillcolor=colour)
    )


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
    matrix = _to_source(_centre(img, center), -angle)
    width, height = size = get_image_size(img)
    if expand:
        corners = (matrix @ [[0, width, 0, width], [0, 0, height, height], [1] * 4]).round(4)
        size = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int).tolist()
    return _warp(img, matrix, size, interpolation, fill)
