"""Changes of colour, blurring and erasing."""

from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.vision import _pillow
from minitorch.vision.transforms.functional.conversion import (
    Image,
    as_floats,
    convert_image_dtype,
    get_image_num_channels,
    is_tensor,
    pil_to_tensor,
    rounded_to,
    to_pil_image,
    white,
)
from minitorch.vision.transforms.functional.geometry import Size, pad, pair


def _is_grey(op: str, img: Tensor) -> bool:
    channels = get_image_num_channels(img)
    if img.ndim < 3 or channels not in (1, 3):
        raise TypeError(f"{op}: expected 1 or 3 channels, got shape {list(img.shape)}")
    return channels == 1


def rgb_to_grayscale(img: Image, num_output_channels: int = 1) -> Image:
    """The image's luma, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"rgb_to_grayscale: expected 1 or 3 channels, got {num_output_channels}")
    if not is_tensor("rgb_to_grayscale", img):
        grey = _pillow.with_8_bits(img).convert("L")
        return grey if num_output_channels == 1 else grey.convert("RGB")
    if not _is_grey("rgb_to_grayscale", img):
        red, green, blue = img.split(1, -3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return ops.cat([img] * num_output_channels, -3)


to_grayscale = rgb_to_grayscale


def _enhance(op: str, img: Image, factor: float, enhancer: str, dullest: Any) -> Image:
    """A blend of the image (`factor` 1) and `dullest(img)` (`factor` 0)."""
    if factor < 0:
        raise ValueError(f"{op}: the factor must not be negative, got {factor}")
    if not is_tensor(op, img):
        if _pillow.has_16_bits(img):
            unit = pil_to_tensor(img).double() / 65535
            return to_pil_image(_enhance(op, unit, factor, enhancer, dullest), img.mode)
        return getattr(_pillow.module("ImageEnhance"), enhancer)(img).enhance(factor)
    blend = float(factor) * img + (1.0 - factor) * dullest(img)
    return blend.clamp(0, white(img.dtype)).to(img.dtype)


def _mean_luma(img: Tensor) -> Tensor:
    return as_floats(rgb_to_grayscale(img)).mean((-3, -2, -1), keepdim=True)


def adjust_brightness(img: Image, brightness_factor: float) -> Image:
    """A factor of 0 gives black, and 1 changes nothing."""
    return _enhance("adjust_brightness", img, brightness_factor, "Brightness", ops.zeros_like)


def adjust_contrast(img: Image, contrast_factor: float) -> Image:
    """A factor of 0 gives an even grey, and 1 changes nothing."""
    return _enhance("adjust_contrast", img, contrast_factor, "Contrast", _mean_luma)


def adjust_saturation(img: Image, saturation_factor: float) -> Image:
    """A factor of 0 gives shades of grey, and 1 changes nothing."""
    return _enhance("adjust_saturation", img, saturation_factor, "Color", rgb_to_grayscale)


def _smoothed(img: Tensor) -> Tensor:
    """Pillow's SMOOTH filter: a pixel counts 5 and its neighbours 1 each. The border stays."""
    result = img.clone()
    if min(img.shape[-2:]) > 2:
        planes = as_floats(img)
        rows = planes[..., :-2, :] + planes[..., 1:-1, :] + planes[..., 2:, :]
        total = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:] + 4 * planes[..., 1:-1, 1:-1]
        result[..., 1:-1, 1:-1] = rounded_to(img.dtype, total / 13)
    return result


def adjust_sharpness(img: Image, sharpness_factor: float) -> Image:
    """A factor of 0 blurs, 1 changes nothing, and more sharpens."""
    return _enhance("adjust_sharpness", img, sharpness_factor, "Sharpness", _smoothed)


def adjust_hue(img: Image, hue_factor: float) -> Image:
    """Move each hue around the colour wheel by `hue_factor` turns, at most half a turn."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: hue_factor must lie in [-0.5, 0.5], got {hue_factor}")
    if not is_tensor("adjust_hue", img):
        if img.mode in ("L", "1", "I", "F") or _pillow.has_16_bits(img):
            return img
        hue, *others = img.convert("HSV").split()
        hue = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
        return _pillow.module().merge("HSV", (hue, *others)).convert(img.mode)
    if _is_grey("adjust_hue", img):
        return img

    colours = convert_image_dtype(img)
    red, green, blue = colours.split(1, -3)
    value = colours.amax(-3, keepdim=True)
    chroma = value - colours.amin(-3, keepdim=True)
    unit = ops.where(chroma == 0, 1.0, chroma)
    sixths = ops.where(green == value, 2 + (blue - red) / unit, 4 + (red - green) / unit)
    sixths = ops.where(red == value, (green - blue) / unit, sixths) + 6 * hue_factor
    phase = (sixths + colours.new_tensor([5, 3, 1]).reshape(3, 1, 1)) % 6
    colours = value - chroma * ops.minimum(phase, 4 - phase).clamp(0, 1)
    return convert_image_dtype(colours, img.dtype)


def gaussian_blur(img: Image, kernel_size: Size, sigma: Any = None) -> Image:
    """Blur with a kernel of odd `(width, height)`. Beyond its edges the image is mirrored."""
    sizes = pair("gaussian_blur", kernel_size)
    sigmas = [0.15 * x + 0.35 for x in sizes] if sigma is None else pair("gaussian_blur", sigma)
    if any(size < 1 or size % 2 == 0 for size in sizes) or min(sigmas) <= 0:
        raise ValueError(
            f"gaussian_blur: needs odd sizes and a positive sigma, got {kernel_size} and {sigma}"
        )
    if not is_tensor("gaussian_blur", img):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), sizes, sigmas), img.mode)
    planes = pad(as_floats(img), [size // 2 for size in sizes], padding_mode="reflect")
    for dim, size, spread in zip((-1, -2), sizes, sigmas, strict=True):
        offsets = ops.arange(size, dtype=planes.dtype, device="cpu") - size // 2
        weights = (-0.5 * (offsets / spread) ** 2).softmax(0).tolist()
        planes = sum(w * planes.narrow(dim, at, img.shape[dim]) for at, w in enumerate(weights))
    return rounded_to(img.dtype, planes)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Tensor, inplace: bool = False) -> Tensor:
    """Overwrite `h` rows from `i` and `w` columns from `j` with `v`."""
    if not isinstance(img, Tensor):
        raise TypeError(f"erase: expected a tensor, got {type(img)}. Put ToTensor first.")
    img = img if inplace else img.clone()
    img[..., i : i + h, j : j + w] = v
    return img
