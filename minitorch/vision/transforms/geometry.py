"""Transforms that move pixels."""

from collections.abc import Sequence
from typing import Any

from minitorch.vision.transforms import draws, functional
from minitorch.vision.transforms.basic import Transform
from minitorch.vision.transforms.functional.conversion import Image
from minitorch.vision.transforms.functional.geometry import BILINEAR, NEAREST, Size, pair

Box = tuple[int, int, int, int]  # top, left, height, width
Bounds = Sequence[float]

ATTEMPTS = 10  # at drawing a rectangle that fits


class Resize(Transform):
    """To `(height, width)`, or with the shorter side at a single `size`."""

    size: Size
    interpolation: Any = BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def forward(self, img: Image) -> Image:
        return functional.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class Pad(Transform):
    """A border of one width, of `(left and right, top and bottom)`, or of `(l, t, r, b)`."""

    padding: Size
    fill: Any = 0
    padding_mode: str = "constant"

    def forward(self, img: Image) -> Image:
        return functional.pad(img, self.padding, self.fill, self.padding_mode)


class _Crop(Transform):
    size: Any

    def __post_init__(self) -> None:
        self.size = tuple(map(int, pair(type(self).__name__, self.size)))


class CenterCrop(_Crop):
    """The middle of the image."""

    def forward(self, img: Image) -> Image:
        return functional.center_crop(img, self.size)


class FiveCrop(_Crop):
    """The four corners and the centre."""

    def forward(self, img: Image) -> tuple[Image, ...]:
        return functional.five_crop(img, self.size)


class TenCrop(_Crop):
    """The four corners and the centre, of the image and of its mirror image."""

    vertical_flip: bool = False

    def forward(self, img: Image) -> tuple[Image, ...]:
        return functional.ten_crop(img, self.size, self.vertical_flip)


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

    def forward(self, img: Image) -> Image:
        box = self.get_params(img, self.scale, self.ratio)
        return functional.resized_crop(img, *box, self.size, self.interpolation, self.antialias)


class RandomHorizontalFlip(Transform):
    """Left and right exchanged, with probability `p`."""

    p: float = 0.5

    def forward(self, img: Image) -> Image:
        return functional.hflip(img) if draws.happens(self.p) else img


class RandomVerticalFlip(Transform):
    """Top and bottom exchanged, with probability `p`."""

    p: float = 0.5

    def forward(self, img: Image) -> Image:
        return functional.vflip(img) if draws.happens(self.p) else img


class RandomRotation(Transform):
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

    def forward(self, img: Image) -> Image:
        angle = self.get_params(self.degrees)
        return functional.rotate(
            img, angle, self.interpolation, self.expand, self.center, self.fill
        )


class RandomAffine(Transform):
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

    def forward(self, img: Image) -> Image:
        size = functional.get_image_size(img)
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return functional.affine(img, *drawn, self.interpolation, self.fill, self.center)
