"""What the second version does to plain images, where the first has nothing or differs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitorch import nn, ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.vision import _pillow, tv_tensors
from minitorch.vision.transforms import functional
from minitorch.vision.transforms.functional.conversion import Image, is_tensor
from minitorch.vision.transforms.functional.geometry import BILINEAR, Size, resized_shape


def pil_to_tensor(pic: Image) -> Tensor:
    """A PIL image as a C,H,W tensor of the same values. Those of 16 bits are uint16."""
    tensor = functional.pil_to_tensor(pic)
    return tensor.to(dtypes.uint16) if _pillow.has_16_bits(pic) else tensor


def to_image(inpt: Any) -> tv_tensors.Image:
    """A PIL image, an H,W,C array or a tensor as a `tv_tensors.Image` of the same values."""
    if isinstance(inpt, np.ndarray):
        inpt = np.atleast_3d(inpt).transpose(2, 0, 1).copy()
    elif not isinstance(inpt, Tensor) and not _pillow.is_image(inpt):
        raise TypeError(f"to_image: expected a PIL image, an array or a tensor, got {type(inpt)}")
    return tv_tensors.Image(inpt)


def resize(
    img: Image,
    size: Size | None,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Image:
    """The image at `(height, width)`, or with its shorter side at a single `size`.

    If `size` is None, the longer side becomes `max_size`.
    """
    _, height, width = functional.get_dimensions(img)
    shape = resized_shape(height, width, size, max_size)
    mode = functional.InterpolationMode(interpolation).value
    is_bytes = isinstance(img, Tensor) and img.dtype is dtypes.uint8
    if not is_bytes or mode.startswith("nearest") or shape == (height, width):
        return functional.resize(img, shape, interpolation, antialias=antialias)
    planes = img.reshape(-1, 1, height, width)  # unlike the first version, not by way of floats
    planes = nn.functional.interpolate(planes, shape, mode=mode, antialias=bool(antialias))
    return planes.reshape(*img.shape[:-2], *shape)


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
    part = functional.crop(img, top, left, height, width)
    return resize(part, size, interpolation, antialias=antialias)


def erase(img: Image, i: int, j: int, h: int, w: int, v: Tensor, inplace: bool = False) -> Image:
    """Overwrite `h` rows from `i` and `w` columns from `j` with `v`."""
    if is_tensor("erase", img):
        return functional.erase(img, i, j, h, w, v, inplace)
    return functional.to_pil_image(erase(functional.pil_to_tensor(img), i, j, h, w, v), img.mode)


def grayscale_to_rgb(img: Image) -> Image:
    """A grey image in three channels. One that has three or more stays."""
    if not is_tensor("grayscale_to_rgb", img):
        return _pillow.with_8_bits(img).convert("RGB")
    return img if functional.get_image_num_channels(img) >= 3 else functional.to_grayscale(img, 3)


def permute_channels(img: Image, permutation: Sequence[int]) -> Image:
    """The image whose channel `i` is the channel `permutation[i]` of this one."""
    if sorted(permutation) != list(range(channels := functional.get_image_num_channels(img))):
        raise ValueError(f"permute_channels: {permutation} is no order of {channels} channel(s)")
    if is_tensor("permute_channels", img):
        return img[..., list(permutation), :, :]
    return _pillow.module().merge(img.mode, [img.getchannel(int(x)) for x in permutation])


def gaussian_noise(img: Tensor, mean: float = 0.0, sigma: float = 0.1, clip: bool = True) -> Tensor:
    """Add normal noise, where white is 1. With `clip`, the result stays from black to white."""
    if not isinstance(img, Tensor) or not (img.is_floating_point() or img.dtype is dtypes.uint8):
        raise ValueError("gaussian_noise: expected a tensor of floats or bytes. Put ToImage first.")
    if sigma < 0:
        raise ValueError(f"gaussian_noise: sigma must not be negative, got {sigma}")
    if img.is_floating_point():
        top, noise = 1, mean + ops.randn_like(img) * sigma
    else:
        noise = ops.randn_like(img, dtype=dtypes.float32)
        top, noise = 255, (255 * mean + noise * (255 * sigma)).short()
    return ((img + noise).clamp(0, top) if clip else img + noise).to(img.dtype)
