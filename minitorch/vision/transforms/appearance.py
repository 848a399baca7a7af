"""Transforms that change pixels' values."""

import numbers
from typing import Any

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.vision.transforms import draws, functional
from minitorch.vision.transforms.basic import Calls, Chance, Edit
from minitorch.vision.transforms.functional.conversion import Image
from minitorch.vision.transforms.functional.geometry import Size, pair
from minitorch.vision.transforms.geometry import ATTEMPTS, Bounds

_ADJUSTMENTS = {
    "brightness": functional.adjust_brightness,
    "contrast": functional.adjust_contrast,
    "saturation": functional.adjust_saturation,
    "hue": functional.adjust_hue,
}


class Grayscale(Edit):
    """The image's luma, in one channel or in three equal ones."""

    num_output_channels: int = 1

    def _calls(self, img: Image) -> Calls:
        yield functional.rgb_to_grayscale, self.num_output_channels


class RandomGrayscale(Chance):
    """Grey with probability `p`, in as many channels as before."""

    p: float = 0.1
    _function = functional.rgb_to_grayscale

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        return (functional.get_image_num_channels(img),)


class RandomInvert(Chance):
    """The negative, with probability `p`."""

    p: float = 0.5
    _function = functional.invert


class RandomAutocontrast(Chance):
    """With probability `p`, each channel is stretched to reach from black to white."""

    p: float = 0.5
    _function = functional.autocontrast


class RandomEqualize(Chance):
    """With probability `p`, each channel's histogram is made even."""

    p: float = 0.5
    _function = functional.equalize


class RandomPosterize(Chance):
    """With probability `p`, only the upper `bits` of each byte stay."""

    bits: int
    p: float = 0.5
    _function = functional.posterize

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        return (self.bits,)


class RandomSolarize(Chance):
    """With probability `p`, the values from `threshold` up are inverted."""

    threshold: float
    p: float = 0.5
    _function = functional.solarize

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        return (self.threshold,)


class RandomAdjustSharpness(Chance):
    """With probability `p`, a factor below 1 blurs the image and one above 1 sharpens it."""

    sharpness_factor: float
    p: float = 0.5
    _function = functional.adjust_sharpness

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        return (self.sharpness_factor,)


class ColorJitter(Edit):
    """Four adjustments in a random order, each by a factor from a range or within a distance."""

    brightness: Any = 0
    contrast: Any = 0
    saturation: Any = 0
    hue: Any = 0

    def __post_init__(self) -> None:
        for name in _ADJUSTMENTS:
            value, neutral = getattr(self, name), 0 if name == "hue" else 1
            low, high = draws.interval(name, value or 0, neutral)
            if name != "hue" and isinstance(value, numbers.Real):
                low = max(low, 0.0)
            if max(-low, high) > 0.5 if name == "hue" else low < 0:
                raise ValueError(f"ColorJitter: {name}={value} is out of range")
            setattr(self, name, None if low == high == neutral else (low, high))

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        """A random order, then a factor for each range that is not None."""
        ranges = brightness, contrast, saturation, hue
        return ops.randperm(4, device="cpu"), *(x and draws.uniform(*x) for x in ranges)

    def _calls(self, img: Image) -> Calls:
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        adjustments = list(_ADJUSTMENTS.values())
        for index in order.tolist():
            if factors[index] is not None:
                yield adjustments[index], factors[index]
        return img


class GaussianBlur(Edit):
    """A blur with a random deviation from the range `sigma`."""

    kernel_size: Size
    sigma: Any = (0.1, 2.0)

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        """A random deviation."""
        return draws.uniform(sigma_min, sigma_max)

    def _calls(self, img: Image) -> Calls:
        sigma = self.get_params(*pair("GaussianBlur", self.sigma))
        yield functional.gaussian_blur, self.kernel_size, sigma


class RandomErasing(Edit):
    """With probability `p`, fills a random rectangle with `value`, or for "random" with noise."""

    p: float = 0.5
    scale: Bounds = (0.02, 0.33)
    ratio: Bounds = (0.3, 3.3)
    value: Any = 0
    inplace: bool = False

    @staticmethod
    def get_params(
        img: Tensor, scale: Bounds, ratio: Bounds, value: Any = None
    ) -> tuple[int, int, int, int, Tensor]:
        """A random box and its content, as `functional.erase` takes them."""
        channels, rows, columns = functional.get_dimensions(img)
        for _ in range(ATTEMPTS):
            height, width = draws.rectangle(rows * columns, scale, ratio)
            if height < rows and width < columns:
                if value is None:
                    content = ops.randn(channels, height, width, dtype=dtypes.float32, device="cpu")
                else:
                    content = ops.tensor(value, device="cpu").reshape(-1, 1, 1)
                return *draws.corner(rows, columns, height, width), height, width, content
        return 0, 0, rows, columns, img

    def _calls(self, img: Tensor) -> Calls:
        if draws.happens(self.p):
            value = None if self.value == "random" else self.value
            *box, content = self.get_params(img, self.scale, self.ratio, value)
            if content is not img:
                yield functional.erase, *box, content, self.inplace
