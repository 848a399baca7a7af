"""Transforms that move pixels."""

from collections.abc import Sequence
from typing import Any

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.vision.transforms import draws, functional
from minitorch.vision.transforms.basic import Calls, Chance, Edit
from minitorch.vision.transforms.functional.conversion import Image
from minitorch.vision.transforms.functional.geometry import BILINEAR, NEAREST, Size, pair

Box = tuple[int, int, int, int]  # top, left, height, width
Bounds = Sequence[float]

ATTEMPTS = 10  # at drawing a rectangle that fits


class Resize(Edit):
    """To `(height, width)`, or with the shorter side at a single `size`."""

    size: Size
    interpolation: Any = BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def _calls(self, img: Image) -> Calls:
        yield functional.resize, self.size, self.interpolation, self.max_size, self.antialias


class Pad(Edit):
    """A border of one width, of `(left and right, top and bottom)`, or of `(l, t, r, b)`."""

    padding: Size
    fill: Any = 0
    padding_mode: str = "constant"

    def _calls(self, img: Image) -> Calls:
        yield functional.pad, self.padding, self.fill, self.padding_mode


class _Crop(Edit):
    size: Any

    def __post_init__(self) -> None:
        self.size = tuple(map(int, pair(type(self).__name__, self.size)))


class CenterCrop(_Crop):
    """The middle of the image."""

    def _calls(self, img: Image) -> Calls:
        yield functional.center_crop, self.size


class FiveCrop(_Crop):
    """The four corners and the centre."""

    def _calls(self, img: Image) -> Calls:
        yield functional.five_crop, self.size


class TenCrop(_Crop):
    """The four corners and the centre, of the image and of its mirror image."""

    vertical_flip: bool = False

    def _calls(self, img: Image) -> Calls:
        yield functional.ten_crop, self.size, self.vertical_flip


class RandomCrop(_Crop):
    """A crop at a random place, after any padding."""

    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Any = 0
    padding_mode: str = "constant"

    @staticmethod
    def get_params(img: Image, output_size: Sequence[int]) -> Box:
        """A random top and left, with the height and width."""
        _, rows, columns = functional.get_dimensions(img)
        height, width = output_size
        if height > rows or width > columns:
            raise ValueError(
                f"RandomCrop: size {(height, width)} is larger than the image, {(rows, columns)}. "
                "Pass pad_if_needed=True."
            )
        if (height, width) == (rows, columns):
            return 0, 0, height, width
        return *draws.corner(rows, columns, height, width), height, width

    def forward(self, img: Image) -> Image:
        if self.padding is not None:
            img = functional.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            _, rows, columns = functional.get_dimensions(img)
            missing = max(self.size[1] - columns, 0), max(self.size[0] - rows, 0)
            img = functional.pad(img, missing, self.fill, self.padding_mode)
        return functional.crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(_Crop):
    """A crop with a random share of the area and ratio of width to height, resized to `size`."""

    scale: Bounds = (0.08, 1.0)
    ratio: Bounds = (3 / 4, 4 / 3)
    interpolation: Any = BILINEAR
    antialias: bool | None = True

    @staticmethod
    def get_params(img: Image, scale: Bounds, ratio: Bounds) -> Box:
        """A random box; if none is found to fit, the largest central one."""
        _, rows, columns = functional.get_dimensions(img)
        for _ in range(ATTEMPTS):
            width, height = draws.rectangle(rows * columns, scale, ratio)
            if 0 < height <= rows and 0 < width <= columns:
                return *draws.corner(rows, columns, height, width), height, width
        height = min(rows, round(columns / min(ratio)))
        width = min(columns, round(rows * max(ratio)))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _calls(self, img: Image) -> Calls:
        box = self.get_params(img, self.scale, self.ratio)
        yield functional.resized_crop, *box, self.size, self.interpolation, self.antialias


class RandomHorizontalFlip(Chance):
    """Left and right exchanged, with probability `p`."""

    p: float = 0.5
    _function = functional.hflip


class RandomVerticalFlip(Chance):
    """Top and bottom exchanged, with probability `p`."""

    p: float = 0.5
    _function = functional.vflip


class RandomRotation(Edit):
    """A turn by an angle from `(low, high)`, or from `(-degrees, degrees)`."""

    degrees: Any
    interpolation: Any = NEAREST
    expand: bool = False
    center: Bounds | None = None
    fill: Any = 0

    def __post_init__(self) -> None:
        self.degrees = draws.interval("degrees", self.degrees)

    @staticmethod
    def get_params(degrees: Bounds) -> float:
        """A random angle."""
        return draws.uniform(*degrees)

    def _calls(self, img: Image) -> Calls:
        angle = self.get_params(self.degrees)
        yield functional.rotate, angle, self.interpolation, self.expand, self.center, self.fill


class RandomAffine(Edit):
    """A random turn, move (in shares of the width and height), scaling and shear."""

    degrees: Any
    translate: Bounds | None = None
    scale: Bounds | None = None
    shear: Any = None  # along x; four numbers give a range along y too
    interpolation: Any = NEAREST
    fill: Any = 0
    center: Bounds | None = None

    def __post_init__(self) -> None:
        self.degrees = draws.interval("degrees", self.degrees)
        if self.translate is not None and not all(0 <= share <= 1 for share in self.translate):
            raise ValueError(f"RandomAffine: translate must lie in [0, 1], got {self.translate}")
        if self.shear is not None and not (
            isinstance(self.shear, Sequence) and len(self.shear) == 4
        ):
            self.shear = draws.interval("shear", self.shear)

    @staticmethod
    def get_params(
        degrees: Bounds,
        translate: Bounds | None,
        scale_ranges: Bounds | None,
        shears: Bounds | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """A random angle, move, scale and shear, as `functional.affine` takes them."""
        angle = draws.uniform(*degrees)
        move: tuple[int, ...] = (0, 0)
        if translate is not None:
            reaches = [share * size for share, size in zip(translate, img_size, strict=True)]
            move = tuple(round(draws.uniform(-reach, reach)) for reach in reaches)
        scale = draws.uniform(*scale_ranges) if scale_ranges else 1.0
        shear_x = draws.uniform(*shears[:2]) if shears else 0.0
        shear_y = draws.uniform(*shears[2:]) if shears and shears[2:] else 0.0
        return angle, move, scale, (shear_x, shear_y)

    def _calls(self, img: Image) -> Calls:
        size = functional.get_image_size(img)
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        yield functional.affine, *drawn, self.interpolation, self.fill, self.center


class RandomPerspective(Chance):
    """With probability `p`, each corner moves inward, by up to that share of half the image."""

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: Any = BILINEAR
    fill: Any = 0
    _function = functional.perspective

    @staticmethod
    def get_params(
        width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and a random place for each."""

        def moved(place: int, size: int) -> int:
            reach = int(distortion_scale * (size // 2))
            return draws.below(reach + 1) + (place - reach if place else 0)

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[moved(x, width), moved(y, height)] for x, y in corners]

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        width, height = functional.get_image_size(img)
        return *self.get_params(width, height, self.distortion_scale), self.interpolation, self.fill


class ElasticTransform(Edit):
    """Moves the pixels by noise of strength `alpha`, blurred with the deviation `sigma`."""

    alpha: Any = 50.0
    sigma: Any = 5.0
    interpolation: Any = BILINEAR
    fill: Any = 0

    def __post_init__(self) -> None:
        self.alpha, self.sigma = (pair("ElasticTransform", x) for x in (self.alpha, self.sigma))

    @staticmethod
    def get_params(alpha: Bounds, sigma: Bounds, size: Sequence[int]) -> Tensor:
        """A random displacement, as `functional.elastic_transform` takes it."""
        moves = []
        for strength, spread, length in zip(alpha, sigma, size[::-1], strict=True):
            noise = ops.rand(1, *size, device="cpu") * 2 - 1
            if spread > 0:
                noise = functional.gaussian_blur(noise, int(8 * spread + 1) | 1, sigma)
            moves.append(noise * strength / length)
        return ops.stack(moves, -1)

    def _calls(self, img: Image) -> Calls:
        moves = self.get_params(self.alpha, self.sigma, functional.get_dimensions(img)[1:])
        yield functional.elastic_transform, moves, self.interpolation, self.fill
