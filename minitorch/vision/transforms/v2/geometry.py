"""Transforms that move pixels, and with them masks and boxes."""

from typing import Any

from minitorch.vision.transforms import draws, functional, geometry
from minitorch.vision.transforms.basic import Calls
from minitorch.vision.transforms.functional.conversion import Image
from minitorch.vision.transforms.functional.geometry import BILINEAR, border
from minitorch.vision.transforms.v2.samples import Placing, Shared


class Resize(Shared, geometry.Resize): ...


class Pad(Shared, geometry.Pad): ...


class CenterCrop(Shared, geometry.CenterCrop): ...


class FiveCrop(Shared, geometry.FiveCrop): ...


class TenCrop(Shared, geometry.TenCrop): ...


class RandomHorizontalFlip(Shared, geometry.RandomHorizontalFlip): ...


class RandomVerticalFlip(Shared, geometry.RandomVerticalFlip): ...


class RandomRotation(Shared, geometry.RandomRotation): ...


class RandomResizedCrop(Placing, geometry.RandomResizedCrop): ...


class RandomAffine(Placing, geometry.RandomAffine): ...


class RandomPerspective(Placing, geometry.RandomPerspective): ...


class ElasticTransform(Placing, geometry.ElasticTransform): ...


class RandomCrop(Placing, geometry.RandomCrop):
    def _calls(self, img: Image) -> Calls:
        """It draws only along an axis that has room."""
        left, top, right, bottom = border(self.padding or 0)
        rows = img.shape[0] + top + bottom - self.size[0]
        columns = img.shape[1] + left + right - self.size[1]
        if min(rows, columns) < 0 and not self.pad_if_needed:
            raise ValueError(
                f"RandomCrop: size {self.size} is larger than the image, {tuple(img.shape)}, with "
                "its padding. Pass pad_if_needed=True."
            )
        down, across = max(-rows, 0), max(-columns, 0)
        if any(sides := [left + across, top + down, right + across, bottom + down]):
            yield functional.pad, sides, self.fill, self.padding_mode
        corner = [draws.below(abs(room) + 1) if room else 0 for room in (rows, columns)]
        yield functional.crop, *corner, *self.size


class RandomResize(Shared):
    """To a shorter side that is at least `min_size`, and less than `max_size`."""

    min_size: int
    max_size: int
    interpolation: Any = BILINEAR
    antialias: bool | None = True

    def _calls(self, img: Image) -> Calls:
        size = self.min_size + draws.below(self.max_size - self.min_size)
        yield functional.resize, size, self.interpolation, None, self.antialias


class RandomZoomOut(Placing):
    """With probability `p`, puts the image somewhere on a canvas that is so many times as wide."""

    fill: Any = 0
    side_range: geometry.Bounds = (1.0, 4.0)
    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if draws.interval("side_range", self.side_range)[0] < 1:
            raise ValueError(f"RandomZoomOut: side_range starts below 1: {self.side_range}")

    def _calls(self, img: Image) -> Calls:
        if draws.happens(self.p):
            zoom = draws.uniform(*self.side_range)
            across, down = (int(side * zoom) - side for side in functional.get_image_size(img))
            left, top = int(across * draws.uniform(0, 1)), int(down * draws.uniform(0, 1))
            yield functional.pad, [left, top, across - left, down - top], self.fill
