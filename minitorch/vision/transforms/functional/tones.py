"""Changes in which a value's result depends on that value, and at most on its channel's others."""

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.vision import _pillow
from minitorch.vision.transforms.functional.conversion import (
    Image,
    as_floats,
    convert_image_dtype,
    is_tensor,
    pil_to_tensor,
    to_pil_image,
    white,
)


def adjust_gamma(img: Image, gamma: float, gain: float = 1) -> Image:
    """`gain * img ** gamma`, where white is 1. A `gamma` above 1 darkens."""
    if gamma < 0:
        raise ValueError(f"adjust_gamma: gamma must not be negative, got {gamma}")
    if is_tensor("adjust_gamma", img):
        unit = img if img.is_floating_point() else convert_image_dtype(img)
        return convert_image_dtype((gain * unit**gamma).clamp(0, 1), img.dtype)
    if _pillow.has_16_bits(img):
        unit = pil_to_tensor(img).double() / 65535
        return to_pil_image(adjust_gamma(unit, gamma, gain), img.mode)
    levels = adjust_gamma(ops.arange(256, device="cpu").double()[None] / 255, gamma, gain)
    table = convert_image_dtype(levels, dtypes.uint8)[0].tolist()
    return img.convert("RGB").point(table * 3).convert(img.mode)


def invert(img: Image) -> Image:
    """The negative."""
    if not is_tensor("invert", img):
        return _pillow.module("ImageOps").invert(img)
    return white(img.dtype) - img


def solarize(img: Image, threshold: float) -> Image:
    """Invert the values from `threshold` up."""
    if not is_tensor("solarize", img):
        return _pillow.module("ImageOps").solarize(img, threshold)
    if threshold > white(img.dtype):
        raise TypeError(f"solarize: white is {white(img.dtype)}, so {threshold=} is too high")
    return ops.where(img >= threshold, invert(img), img)


def posterize(img: Image, bits: int) -> Image:
    """Keep `2 ** bits` levels of each channel, for `bits` from 0 to 8."""
    if bits not in range(9):
        raise ValueError(f"posterize: bits must be a whole number from 0 to 8, got {bits}")
    if not is_tensor("posterize", img):
        return _pillow.module("ImageOps").posterize(img, bits)
    levels = 1 << bits
    if img.is_floating_point():
        return (img * levels).floor().clamp(0, levels - 1) / levels
    return img & (white(img.dtype) + 1) // levels * (levels - 1)


def autocontrast(img: Image) -> Image:
    """Stretch each channel to reach from black to white. An even one stays."""
    if not is_tensor("autocontrast", img):
        return _pillow.module("ImageOps").autocontrast(img)
    planes, top = as_floats(img), white(img.dtype)
    low, high = planes.amin((-2, -1), keepdim=True), planes.amax((-2, -1), keepdim=True)
    is_even = low == high
    stretched = (planes - low) * (top / ops.where(is_even, 1, high - low))
    return ops.where(is_even, planes, stretched).clamp(0, top).to(img.dtype)


def _equalized(plane: np.ndarray) -> np.ndarray:
    """A value becomes its rank, in steps that put the brightest value at white."""
    counts = np.bincount(plane, minlength=256)
    darker = counts.cumsum() - counts
    step = darker[plane.max()] // 255
    return ((darker + step // 2) // step).clip(max=255).astype(np.uint8)[plane] if step else plane


def equalize(img: Image) -> Image:
    """Make each channel's histogram of 256 levels even."""
    if not is_tensor("equalize", img):
        return _pillow.module("ImageOps").equalize(img)
    planes = convert_image_dtype(img, dtypes.uint8).reshape(-1, img.shape[-2:].numel())
    even = np.array([_equalized(plane) for plane in planes.numpy(force=True)], np.uint8)
    return convert_image_dtype(ops.from_numpy(even).reshape(img.shape).to(img.device), img.dtype)
