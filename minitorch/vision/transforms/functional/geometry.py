"""Resizing, padding, cropping and flipping."""

import enum
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.vision import _pillow
from minitorch.vision.transforms.functional.conversion import (
    Image,
    as_floats,
    get_dimensions,
    is_tensor,
    rounded_to,
)

Size = int | Sequence[int]


class InterpolationMode(enum.Enum):
    """How values between pixels are found. Pillow's constants stand for these too."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return cls(_PILLOW_FILTERS[value]) if value in range(len(_PILLOW_FILTERS)) else None

    @property
    def pillow_filter(self) -> int:
        return _PILLOW_FILTERS.index(self.value.removesuffix("-exact"))


_PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def _numbers(value: Any) -> list[Any]:
    return [value] if isinstance(value, numbers.Number) else list(value)


def pair(op: str, size: Any) -> tuple[Any, Any]:
    """One number for both directions, or one for each."""
    values = _numbers(size)
    if len(values) not in (1, 2):
        raise ValueError(f"{op}: expected one number or two, got {size}")
    return values[0], values[-1]


def pillow_colour(img: Image, fill: Any) -> Any:
    """A number, or one for each channel, as Pillow takes it for this image."""
    values, channels = _numbers(fill or 0), len(img.getbands())
    if len(values) not in (1, channels):
        raise ValueError(f"fill={fill} does not suit an image of {channels} channel(s)")
    if img.mode != "F":
        values = list(map(int, values))
    return values[0] if channels == 1 else tuple(values * (channels // len(values)))


def resized_shape(height: int, width: int, size: Any, max_size: int | None) -> tuple[int, int]:
    if size is None:
        if max_size is None:
            raise ValueError("resize: pass a size, or a max_size for the longer side")
        short = int(max_size * min(height, width) / max(height, width))
        return (max_size, short) if width <= height else (short, max_size)
    wanted = pair("resize", size)
    if len(_numbers(size)) == 2:
        if max_size is not None:
            raise ValueError(f"resize: max_size goes with a single size, but got {size}")
        return wanted
    short = wanted[0]
    long = int(short * max(height, width) / min(height, width))
    if max_size is not None and max_size <= short:
        raise ValueError(f"resize: max_size={max_size} must be greater than size={size}")
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (long, short) if width <= height else (short, long)


def resize(
    img: Image,
    size: Size,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Image:
    """The image at `(height, width)`, or with its shorter side at a single `size`."""
    mode = InterpolationMode(interpolation)
    _, height, width = get_dimensions(img)
    shape = resized_shape(height, width, size, max_size)
    if shape == (height, width):
        return img
    if not is_tensor("resize", img):
        return _pillow.interpolated(img, lambda x: x.resize(shape[::-1], mode.pillow_filter))
    planes = as_floats(img).reshape(-1, 1, height, width)
    smooth = bool(antialias) and not mode.value.startswith("nearest")
    planes = nn.functional.interpolate(planes, shape, mode=mode.value, antialias=smooth)
    return rounded_to(img.dtype, planes).reshape(*img.shape[:-2], *shape)


def _sources(size: int, before: int, after: int, mode: str) -> np.ndarray:
    """For each row or column of the padded image, the one that it copies."""
    kept = np.arange(max(-before, 0), size - max(-after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)  # type: ignore[call-overload]


def border(padding: Size) -> list[int]:
    """Left, top, right and bottom."""
    sides = _numbers(padding)
    if len(sides) not in (1, 2, 4):
        raise ValueError(f"pad: padding must be 1, 2 or 4 numbers, got {padding}")
    return sides * (4 // len(sides))


def _framed(img: Tensor, sides: Sequence[int], fill: Any) -> Tensor:
    colour = _numbers(fill or 0)
    if len(colour) == 1:
        return nn.functional.pad(img, sides, value=colour[0])
    if len(colour) != get_dimensions(img)[0]:
        raise ValueError(f"pad: fill={fill} does not suit an image of shape {list(img.shape)}")
    planes = zip(img.split(1, -3), colour, strict=True)
    return ops.cat([_framed(plane, sides, value) for plane, value in planes], -3)


def pad(img: Image, padding: Size, fill: Any = 0, padding_mode: str = "constant") -> Image:
    """A border of one width, of `(left and right, top and bottom)`, or of `(l, t, r, b)`."""
    if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError(f"pad: {padding_mode!r} is not constant, edge, reflect or symmetric")
    left, top, right, bottom = border(padding)
    _, height, width = get_dimensions(img)
    size = left + width + right, top + height + bottom

    if padding_mode == "constant":
        if is_tensor("pad", img):
            return _framed(img, (left, right, top, bottom), fill)
        padded = _pillow.module().new(img.mode, size, pillow_colour(img, fill))
        padded.paste(img, (left, top))
    else:
        rows = _sources(height, top, bottom, padding_mode)
        columns = _sources(width, left, right, padding_mode)
        if is_tensor("pad", img):
            return img[..., ops.from_numpy(rows[:, None]), ops.from_numpy(columns)]
        pixels = np.asarray(img).take(rows, 0).take(columns, 1)
        layout = "1;8" if img.mode == "1" else img.mode  # NumPy gives each bit a byte
        padded = _pillow.module().frombytes(img.mode, size, pixels.tobytes(), "raw", layout)
    if img.mode == "P":
        padded.putpalette(img.getpalette())
    return padded


def crop(img: Image, top: int, left: int, height: int, width: int) -> Image:
    """A rectangle of the image. What lies outside the image is zero."""
    bottom, right = top + height, left + width
    if not is_tensor("crop", img):
        return img.crop((left, top, right, bottom))
    outside = [max(x, 0) for x in (-left, -top, right - img.shape[-1], bottom - img.shape[-2])]
    top, left = max(top, 0), max(left, 0)
    return (pad(img, outside) if any(outside) else img)[
        ..., top : top + height, left : left + width
    ]


def central_box(shape: Sequence[int], size: Size) -> tuple[int, int, int, int]:
    """The top, left, height and width of a box of `size` in the middle of `(height, width)`."""
    height, width = map(int, pair("center_crop", size))
    spare = shape[0] - height, shape[1] - width
    top, left = (round(x / 2) if x >= 0 else -(-x // 2) for x in spare)
    return top, left, height, width


def center_crop(img: Image, output_size: Size) -> Image:
    """The middle of the image, padded with zeros if that is too small."""
    return crop(img, *central_box(get_dimensions(img)[1:], output_size))


def resized_crop(
    img: Image,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Image:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def five_crop(img: Image, size: Size) -> tuple[Image, ...]:
    """The four corners, row by row, and the centre."""
    height, width = pair("five_crop", size)
    _, rows, columns = get_dimensions(img)
    if height > rows or width > columns:
        raise ValueError(f"five_crop: size {size} is larger than the image, {(rows, columns)}")
    corners = [(top, left) for top in (0, rows - height) for left in (0, columns - width)]
    return *(crop(img, *corner, height, width) for corner in corners), center_crop(img, size)


def ten_crop(img: Image, size: Size, vertical_flip: bool = False) -> tuple[Image, ...]:
    """`five_crop` of the image and of its mirror image."""
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


def hflip(img: Image) -> Image:
    """Left and right exchanged."""
    return img.flip(-1) if is_tensor("hflip", img) else _pillow.module("ImageOps").mirror(img)


def vflip(img: Image) -> Image:
    """Top and bottom exchanged."""
    return img.flip(-2) if is_tensor("vflip", img) else _pillow.module("ImageOps").flip(img)
