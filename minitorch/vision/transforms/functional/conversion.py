"""Between PIL images, arrays and tensors, and between ranges of values."""

from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor, from_array
from minitorch.utils.data._utils.collate import is_plain
from minitorch.vision import _pillow

Image = Any  # a PIL image, or a tensor of shape (..., C, H, W)


def is_tensor(op: str, img: Image) -> bool:
    """True for a tensor and False for a PIL image. Anything else is an error."""
    if isinstance(img, Tensor) and img.ndim >= 2:
        return True
    if _pillow.is_image(img):
        return False
    raise TypeError(
        f"{op}: expected a PIL image or a tensor of shape (..., C, H, W), got {type(img)}. "
        "ToTensor and ToPILImage convert arrays."
    )


def get_dimensions(img: Image) -> list[int]:
    """Channels, height and width."""
    if is_tensor("get_dimensions", img):
        return [1, *img.shape][-3:]
    return [len(img.getbands()), img.height, img.width]


def get_image_size(img: Image) -> list[int]:
    """Width and height."""
    _, height, width = get_dimensions(img)
    return [width, height]


def get_image_num_channels(img: Image) -> int:
    """The number of channels."""
    return get_dimensions(img)[0]


def _channels_last(op: str, pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim not in (2, 3):
        raise ValueError(f"{op}: expected an H,W or H,W,C image, got shape {list(pixels.shape)}")
    return pixels if pixels.ndim == 3 else pixels[..., None]


def bytes_to_unit_range(pixels: np.ndarray) -> Tensor:
    """Bytes of shape (..., H, W, C) as floats in [0, 1] of shape (..., C, H, W)."""
    planes = pixels.swapaxes(-1, -2).swapaxes(-2, -3)
    values = planes.astype(dtypes.get_default_dtype().numpy, order="C")
    values /= values.dtype.type(255)
    return from_array(values)


def to_tensor(pic: Image | np.ndarray) -> Tensor:
    """A PIL image or an H,W,C array as a C,H,W tensor. Bytes become floats in [0, 1]."""
    if not isinstance(pic, np.ndarray):
        if not _pillow.is_image(pic):
            raise TypeError(f"to_tensor: expected a PIL image or an ndarray, got {type(pic)}")
        pic = np.asarray(pic.convert("L") if pic.mode == "1" else pic)
    pixels = _channels_last("to_tensor", pic)
    if pixels.dtype == np.uint8:
        return bytes_to_unit_range(pixels)
    dtype = np.int32 if pixels.dtype.type is np.uint16 else pixels.dtype.newbyteorder("=")
    return ops.from_numpy(pixels.transpose(2, 0, 1).astype(dtype, order="C"))


def pil_to_tensor(pic: Image) -> Tensor:
    """A PIL image as a C,H,W tensor of the same values."""
    if not _pillow.is_image(pic):
        raise TypeError(f"pil_to_tensor: expected a PIL image, got {type(pic)}")
    return ops.from_numpy(_channels_last("pil_to_tensor", _pillow.pixels_of(pic))).permute(2, 0, 1)


def to_pil_image(pic: Tensor | np.ndarray, mode: str | None = None) -> Image:
    """A C,H,W tensor or an H,W,C array as a PIL image. Floats in [0, 1] become bytes."""
    if isinstance(pic, Tensor):
        pic = pic.detach().to_dense()
        pic = (pic.permute(1, 2, 0) if pic.ndim == 3 else pic).numpy(force=True)
    elif not isinstance(pic, np.ndarray):
        raise TypeError(f"to_pil_image: expected a tensor or an ndarray, got {type(pic)}")
    pixels = _channels_last("to_pil_image", pic)
    height, width, channels = pixels.shape
    if channels > 4:
        raise ValueError(f"to_pil_image: an image has up to 4 channels, but this has {channels}")
    if channels == 1 and mode and mode.startswith("I;16"):
        scale = 65535 if pixels.dtype.kind in "fV" else 1
        return _pillow.from_16_bits(pixels[..., 0].astype(np.float64) * scale, mode)
    if pixels.dtype.kind in "fV" and mode != "F":  # V is bfloat16
        with np.errstate(invalid="ignore"):
            pixels = (pixels * 255).astype(np.int32).astype(np.uint8)
    image = _pillow.module().fromarray(pixels[..., 0] if channels == 1 else pixels)
    if mode in (None, image.mode):
        return image
    if channels < 3 or _pillow.module().getmodebands(mode) != channels:
        raise ValueError(f"to_pil_image: {channels} channels of {pixels.dtype} are not mode {mode}")
    return _pillow.module().frombytes(mode, (width, height), pixels.tobytes())


def white(dtype: dtypes.dtype) -> int:
    """The value of full intensity."""
    return 1 if dtype.is_floating_point else dtypes.iinfo(dtype).max


def convert_image_dtype(image: Tensor, dtype: dtypes.dtype = dtypes.float32) -> Tensor:
    """The image in another dtype, scaled so that white stays white."""
    if not isinstance(image, Tensor):
        raise TypeError(f"convert_image_dtype: expected a tensor, got {type(image)}")
    old, new = white(image.dtype), white(dtype)
    if old == new:
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype) / old
    if image.is_floating_point():
        if dtype.itemsize >= image.dtype.itemsize:
            raise RuntimeError(f"convert_image_dtype: {image.dtype} is too coarse for {dtype}")
        return (image * (new + 1 - 1e-3)).to(dtype)  # equal bins, with 1.0 in the last
    if old > new:
        return (image // ((old + 1) // (new + 1))).to(dtype)
    return image.to(dtype) * ((new + 1) // (old + 1))


def as_floats(img: Tensor) -> Tensor:
    """The same values in a dtype that can be interpolated."""
    return img if img.dtype in (dtypes.float32, dtypes.float64) else img.float()


def rounded_to(dtype: dtypes.dtype, img: Tensor) -> Tensor:
    """The way back from `as_floats`."""
    if not dtype.is_floating_point:
        img = img.round()
    if dtype in (dtypes.uint8, dtypes.int8, dtypes.int16):  # cubics overshoot
        img = img.clamp(dtypes.iinfo(dtype).min, dtypes.iinfo(dtype).max)
    return img.to(dtype)


def _per_channel(values: Any, img: Tensor) -> np.ndarray:
    array = np.array(values, img.dtype.numpy)
    if array.ndim in (2, 3):  # a value for each pixel
        return array
    if array.size not in (1, img._shape[-3]):
        raise RuntimeError(
            f"normalize: {array.size} means or deviations do not fit an image of shape "
            f"{list(img.shape)}, which has {img._shape[-3]} channel(s)"
        )
    return array.reshape(-1, 1, 1)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """`(tensor - mean) / std`, with one mean and deviation for each channel."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        got = getattr(tensor, "dtype", type(tensor))
        raise TypeError(f"normalize: expected a float tensor, got {got}. Put ToTensor first.")
    if tensor.ndim < 3:
        raise ValueError(f"normalize: expected shape (..., C, H, W), got {list(tensor.shape)}")
    shift, scale = _per_channel(mean, tensor), _per_channel(std, tensor)
    if np.count_nonzero(scale) < scale.size:
        raise ValueError(f"normalize: std={std} would divide by zero")
    if is_plain(tensor) and not inplace:  # for one small image, NumPy is quicker to call
        return from_array((tensor._plain_array() - shift) / scale)
    means, deviations = (from_array(array).to(tensor.device) for array in (shift, scale))
    return (tensor.sub_(means) if inplace else tensor - means).div_(deviations)
