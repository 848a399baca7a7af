"""Augmentations that draw from one list of operations, each with a range of magnitudes."""

import csv
import enum
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.vision.transforms import draws, functional
from minitorch.vision.transforms.basic import Calls, Edit
from minitorch.vision.transforms.functional.conversion import Image, is_tensor, white
from minitorch.vision.transforms.functional.geometry import BILINEAR, NEAREST

_MOVES = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_FACTORS = {
    "Brightness": functional.adjust_brightness,
    "Color": functional.adjust_saturation,
    "Contrast": functional.adjust_contrast,
    "Sharpness": functional.adjust_sharpness,
}
_FIXED = {
    "AutoContrast": functional.autocontrast,
    "Equalize": functional.equalize,
    "Invert": functional.invert,
}
_TONES = ("Posterize", "Solarize", "AutoContrast", "Equalize")
_ALL = ("Identity", *_MOVES, *_FACTORS, *_TONES)


def _even_steps(first: float, last: float, count: int) -> list[float]:
    """To the last bit of PyTorch's `linspace`, which decides ties: it steps from both ends."""
    first, last = np.array([first, last], np.float32).tolist()
    steps = np.arange(count) * float(np.float32(last - first) / max(count - 1, 1))
    values = np.where(np.arange(count) < count // 2, first + steps, last - steps[::-1])
    return values.astype(np.float32).tolist()


class Augmentation(Edit):
    """The operations. A subclass has the arguments `interpolation` and `fill`."""

    # The largest magnitudes.
    _shear: ClassVar[float] = 0.3
    _degrees: ClassVar[float] = 30
    _factor: ClassVar[float] = 0.9
    _bits: ClassVar[tuple[int, int]] = 8, 4
    _threshold: ClassVar[float] = 255  # stands for white

    def _shift(self, length: int) -> float:
        return 150 / 331 * length

    def _negates(self) -> bool:
        return draws.below(2) == 1

    def _operation(self, img: Image, name: str, level: Any, bins: int, sign: Any = None) -> Calls:
        """The operation `name`, at the magnitude numbered `level` of `bins` even ones.

        Where a magnitude has a sign, it is drawn unless `sign` is given: true for positive.
        """
        has_sign = name in _MOVES or name in _FACTORS
        negated = has_sign and (self._negates() if sign is None else not sign)

        def magnitude(last: float, first: float = 0) -> float:
            value = _even_steps(first, last, bins)[level]
            return -value if negated else value

        def along(axis: str, value: float) -> list[float]:
            return [value, 0] if axis == "X" else [0, value]

        resampling = self.interpolation, self.fill
        if name in _FIXED:
            yield (_FIXED[name],)
        elif name in _FACTORS:
            yield _FACTORS[name], 1 + magnitude(self._factor)
        elif name in ("ShearX", "ShearY"):
            shear = along(name[-1], math.degrees(math.atan(magnitude(self._shear))))
            yield functional.affine, 0, (0, 0), 1, shear, *resampling, (0, 0)
        elif name in ("TranslateX", "TranslateY"):
            length = functional.get_image_size(img)["XY".index(name[-1])]
            move = along(name[-1], int(magnitude(self._shift(length))))
            yield functional.affine, 0, move, 1, 0, *resampling
        elif name == "Rotate":
            angle = magnitude(self._degrees)
            yield functional.rotate, angle, self.interpolation, False, None, self.fill
        elif name == "Posterize":
            most, fewest = self._bits
            yield functional.posterize, most - round(level * (most - fewest) / (bins - 1))
        elif name == "Solarize":
            top = white(img.dtype) if isinstance(img, Tensor) else 255
            yield functional.solarize, magnitude(0, self._threshold) * (top / self._threshold)
        elif name != "Identity":
            raise ValueError(f"{type(self).__name__}: there is no operation {name!r}")

    def _any_operation(self, img: Image, names: Sequence[str], levels: int, bins: int) -> Calls:
        """One of the `names`, at one of the first `levels` magnitudes."""
        name = names[draws.below(len(names))]
        level = None if name in ("Identity", *_FIXED) else draws.below(levels)
        return self._operation(img, name, level, bins)


class AutoAugmentPolicy(enum.Enum):
    """The dataset on which a policy was learnt."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class AutoAugment(Augmentation):
    """One of a policy's 25 pairs of operations (Cubuk et al., 2018), which `policies` lists."""

    policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET
    interpolation: Any = NEAREST
    fill: Any = None

    def __post_init__(self) -> None:
        def step(name: str, probability: str, level: str) -> tuple[str, float, int | None]:
            return name, float(probability), int(level) if level else None

        rows = csv.reader(Path(__file__).with_name("policies.csv").read_text().splitlines())
        wanted = AutoAugmentPolicy(self.policy).value
        self.policies = [(step(*row[1:4]), step(*row[4:])) for row in rows if row[0] == wanted]

    @staticmethod
    def get_params(transform_num: int) -> tuple[int, Tensor, Tensor]:
        """A pair's number, and for each of its operations a number in [0, 1) and a sign's bit."""
        number = draws.below(transform_num)
        return number, ops.rand(2, device="cpu"), ops.randint(2, (2,), device="cpu")

    def _calls(self, img: Image) -> Calls:
        number, chances, signs = self.get_params(len(self.policies))
        for index, (name, probability, level) in enumerate(self.policies[number]):
            if chances[index] <= probability:
                yield from self._operation(img, name, level, 10, signs[index])


class RandAugment(Augmentation):
    """`num_ops` random operations, all at one `magnitude` (Cubuk et al., 2019)."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Any = NEAREST
    fill: Any = None

    def _calls(self, img: Image) -> Calls:
        for _ in range(self.num_ops):
            name = _ALL[draws.below(len(_ALL))]
            yield from self._operation(img, name, self.magnitude, self.num_magnitude_bins)


class TrivialAugmentWide(Augmentation):
    """One random operation, at a random magnitude from a wide range (Müller and Hutter, 2021)."""

    num_magnitude_bins: int = 31
    interpolation: Any = NEAREST
    fill: Any = None
    _shear, _degrees, _factor, _bits = 0.99, 135, 0.99, (8, 2)

    def _shift(self, length: int) -> float:
        return 32

    def _calls(self, img: Image) -> Calls:
        return self._any_operation(img, _ALL, self.num_magnitude_bins, self.num_magnitude_bins)


class AugMix(Augmentation):
    """A random blend of the image and of several chains of operations (Hendrycks et al., 2019)."""

    severity: int = 3
    mixture_width: int = 3
    chain_depth: int = -1
    alpha: float = 1.0
    all_ops: bool = True
    interpolation: Any = BILINEAR
    fill: Any = None
    _bits = 4, 0

    def __post_init__(self) -> None:
        if not 1 <= self.severity <= 10:
            raise ValueError(f"AugMix: severity must be from 1 to 10, got {self.severity}")

    def _shift(self, length: int) -> float:
        return length / 3

    def _calls(self, img: Image) -> Calls:
        """One chain."""
        names = *_MOVES, *_TONES, *(_FACTORS if self.all_ops else ())
        for _ in range(self.chain_depth if self.chain_depth > 0 else 1 + draws.below(3)):
            yield from self._any_operation(img, names, self.severity, 10)

    def _shares(self, images: int, parts: int) -> Tensor:
        from minitorch.distributions import Dirichlet  # slow to import

        even = ops.full((images, parts), float(self.alpha), device="cpu")
        return Dirichlet(even).sample()

    def forward(self, img: Image) -> Image:
        if not is_tensor("AugMix", img):
            return functional.to_pil_image(AugMix.forward(self, functional.pil_to_tensor(img)))
        batch = img.reshape(-1, *functional.get_dimensions(img))
        own, others = self._shares(len(batch), 2).split(1, 1)
        shares = ops.cat([own, self._shares(len(batch), self.mixture_width) * others], 1)
        own, *chains = shares.to(img.device).T[..., None, None, None]
        mix = own * batch
        for share in chains:
            mix += share * super().forward(batch)
        return mix.reshape(img.shape).to(img.dtype)
