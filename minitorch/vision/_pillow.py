"""Pillow, which is slow to import, so it loads when an image needs it."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np


@functools.cache
def module(name: str = "Image") -> Any:
    """The module `PIL.<name>`."""
    return importlib.import_module(f"PIL.{name}")


def is_image(value: Any) -> bool:
    """Whether `value` is a PIL image. None can exist before Pillow is imported."""
    image_module = sys.modules.get("PIL.Image")
    return image_module is not None and isinstance(value, image_module.Image)


def has_16_bits(image: Any) -> bool:
    return image.mode.startswith("I;16")


def pixels_of(image: Any) -> np.ndarray:
    """Its values. Those of 16 bits come as int32, which has arithmetic."""
    return np.array(image, np.int32 if has_16_bits(image) else None)


def planes_of(image: Any) -> np.ndarray:
    """Its values as C,H,W, in the dtype whose largest number is white."""
    pixels = np.array(image, np.uint16 if has_16_bits(image) else None)
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def from_16_bits(pixels: np.ndarray, mode: str) -> Any:
    data = np.rint(pixels).clip(0, 65535).astype(">u2" if mode == "I;16B" else "<u2")
    return module().frombytes(mode, pixels.shape[::-1], data.tobytes())


def interpolated(image: Any, change: Callable[[Any], Any]) -> Any:
    """`change(image)`. Pillow would blend the bytes of 16-bit pixels as if each were a pixel."""
    if not has_16_bits(image):
        return change(image)
    return from_16_bits(np.asarray(change(module().fromarray(pixels_of(image)))), image.mode)


def with_8_bits(image: Any) -> Any:
    """A deeper picture scaled to bytes, where Pillow would cut it off at 255."""
    if not has_16_bits(image) and image.mode not in ("I", "F"):
        return image
    pixels = np.asarray(image)
    low, high = pixels.min(), pixels.max()
    if has_16_bits(image) or (image.mode == "I" and image.format in ("PNG", "PPM")):
        white = 65535
    elif 0 <= low <= high <= 255:
        white = 1 if image.mode == "F" and high <= 1 else 255
    else:
        raise ValueError(
            f"a picture of mode {image.mode} with values from {low} to {high} does not say which "
            "is white. Scale it to bytes, or read it with loader=PIL.Image.open and ToTensor."
        )
    return module().fromarray(np.rint(pixels * (255 / white)).astype(np.uint8))
