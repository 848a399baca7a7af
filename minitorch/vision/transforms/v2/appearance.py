"""Transforms that change pixels' values, and the augmentations that mix those with moves."""

from typing import Any

from minitorch import ops
from minitorch.core.torch_function import as_plain
from minitorch.vision.transforms import appearance, autoaugment, draws
from minitorch.vision.transforms.basic import Calls
from minitorch.vision.transforms.functional.conversion import Image
from minitorch.vision.transforms.functional.geometry import pair
from minitorch.vision.transforms.geometry import Bounds
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.samples import Colouring, Params, is_annotation, query_chw


class Grayscale(Colouring, appearance.Grayscale): ...


class RandomGrayscale(Colouring, appearance.RandomGrayscale): ...


class ColorJitter(Colouring, appearance.ColorJitter): ...


class RandomInvert(Colouring, appearance.RandomInvert): ...


class RandomAutocontrast(Colouring, appearance.RandomAutocontrast): ...


class RandomEqualize(Colouring, appearance.RandomEqualize): ...


class RandomPosterize(Colouring, appearance.RandomPosterize): ...


class RandomSolarize(Colouring, appearance.RandomSolarize): ...


class RandomAdjustSharpness(Colouring, appearance.RandomAdjustSharpness): ...


class RandomErasing(Colouring, appearance.RandomErasing):
    def _example(self, parts: list[Any]) -> Any:
        return ops.empty(query_chw(parts), device="meta")


class GaussianBlur(Colouring, appearance.GaussianBlur):
    def _calls(self, img: Image) -> Calls:
        sigma = draws.uniform(*pair("GaussianBlur", self.sigma))
        yield functional.gaussian_blur, self.kernel_size, sigma


class GaussianNoise(Colouring):
    """Adds normal noise, where white is 1. With `clip`, the result stays from black to white."""

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True

    def _calls(self, img: Image) -> Calls:
        yield functional.gaussian_noise, self.mean, self.sigma, self.clip


class RGB(Colouring):
    """A grey image in three channels."""

    def _calls(self, img: Image) -> Calls:
        yield (functional.grayscale_to_rgb,)


def _shuffling(img: Image) -> Calls:
    order = ops.randperm(functional.get_num_channels(img), device="cpu")
    yield functional.permute_channels, order.tolist()


class RandomChannelPermutation(Colouring):
    """The channels, shuffled."""

    def _calls(self, img: Image) -> Calls:
        return _shuffling(img)


class RandomPhotometricDistort(Colouring):
    """Four adjustments and a shuffle of the channels, each with probability `p`, as in SSD."""

    brightness: Bounds = (0.875, 1.125)
    contrast: Bounds = (0.5, 1.5)
    saturation: Bounds = (0.5, 1.5)
    hue: Bounds = (-0.05, 0.05)
    p: float = 0.5

    def _calls(self, img: Image) -> Calls:
        order = ["brightness", "contrast", "saturation", "hue"]
        factors = {x: draws.uniform(*getattr(self, x)) for x in order if draws.happens(self.p)}
        if not draws.happens(0.5):
            order.append(order.pop(1))
        for name in filter(factors.__contains__, order):
            yield getattr(functional, f"adjust_{name}"), factors[name]
        if draws.happens(self.p):
            yield from _shuffling(img)


class _Augmentation(Colouring):
    _threshold = 1.0

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        if any(map(is_annotation, flat_inputs)) or len(self._parts(flat_inputs)) != 1:
            raise TypeError(f"{type(self).__name__} serves one image, and no masks or boxes")

    def _negates(self) -> bool:
        return draws.uniform(0, 1) <= 0.5


class AutoAugment(_Augmentation, autoaugment.AutoAugment):
    def _calls(self, img: Image) -> Calls:
        for name, probability, level in self.policies[draws.below(len(self.policies))]:
            if draws.happens(probability):
                yield from self._operation(img, name, level, 10)


class RandAugment(_Augmentation, autoaugment.RandAugment): ...


class TrivialAugmentWide(_Augmentation, autoaugment.TrivialAugmentWide): ...


class AugMix(_Augmentation, autoaugment.AugMix):
    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {}

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.alike(autoaugment.AugMix.forward(self, as_plain(inpt)), inpt)
