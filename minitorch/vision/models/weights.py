"""Published ImageNet weights, and the preprocessing that each expects.

`checkpoints.csv` has a row for each. An empty mean or deviation there is ImageNet's.
"""

import csv
import enum
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.vision.transforms import InterpolationMode, functional
from minitorch.vision.transforms.basic import Transform

_HOME = "https://download.pytorch.org/models/"
_MEAN, _STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def _lines(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text("utf-8").splitlines()


_CHECKPOINTS = {row["file"]: row for row in csv.DictReader(_lines("checkpoints.csv"))}


def _as_unit_floats(img: Any) -> Tensor:
    if isinstance(img, Tensor):
        return functional.convert_image_dtype(img)
    return functional.to_tensor(img)


class ImageClassification(Transform):
    """Resizes a PIL image or a tensor, crops its centre, scales it to [0, 1] and normalises it."""

    crop_size: Sequence[int]
    resize_size: Sequence[int]
    mean: Sequence[float]
    std: Sequence[float]
    interpolation: InterpolationMode
    antialias: bool | None = True

    def forward(self, img: Any) -> Tensor:
        img = functional.resize(img, self.resize_size, self.interpolation, None, self.antialias)
        img = _as_unit_floats(functional.center_crop(img, self.crop_size))
        return functional.normalize(img, self.mean, self.std)


class WeightsEnum(enum.Enum):
    """The checkpoints of one model. A member's value is the name of its file."""

    @classmethod
    def verify(cls, obj: Any) -> Any:
        """The member that `obj` is or names. None stays None."""
        if isinstance(obj, str):
            return cls[obj.removeprefix(f"{cls.__name__}.")]
        if obj is not None and not isinstance(obj, cls):
            raise TypeError(f"weights must be one of {cls.__name__}, got {obj!r}")
        return obj

    def __repr__(self) -> str:
        return str(self)

    @property
    def url(self) -> str:
        """Where the checkpoint is published."""
        return _HOME + self.value

    @functools.cached_property
    def meta(self) -> dict[str, Any]:
        """The names of the classes, the number of parameters, the accuracy and the like."""
        row = _CHECKPOINTS[self.value]
        classifies = not self.name.endswith("_FEATURES")
        return {
            "categories": _lines("imagenet_classes.csv") if classifies else None,
            "min_size": (int(row["min_size"]),) * 2,
            "num_params": int(row["parameters"]),
            "_metrics": {"ImageNet-1K": {"acc@1": float(row["acc1"]), "acc@5": float(row["acc5"])}},
            "_ops": float(row["gflops"]),
            "_file_size": float(row["megabytes"]),
        } | ({"license": row["license"]} if row["license"] else {})

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> dict[str, Tensor]:
        """The weights, downloaded unless they are in the hub's cache."""
        from minitorch import hub

        return hub.load_state_dict_from_url(self.url, progress=progress, check_hash=check_hash)

    def transforms(self, **changes: Any) -> ImageClassification:
        """What turns a PIL image or a tensor into an input for these weights."""
        row = _CHECKPOINTS[self.value]
        options: dict[str, Any] = {
            "crop_size": [int(row["crop"])],
            "resize_size": [int(row["resize"])],
            "mean": list(map(float, row["mean"].split() or _MEAN)),
            "std": list(map(float, row["std"].split() or _STD)),
            "interpolation": InterpolationMode(row["interpolation"]),
        }
        return ImageClassification(**options | changes)


def published(title: str, module: str) -> Any:
    """The enum `<title>_Weights` of a model's checkpoints, as a member of `module`."""
    rows = (row for row in _CHECKPOINTS.values() if row["model"] == title)
    files = {name: row["file"] for row in rows for name in row["names"].split()}
    files["DEFAULT"] = files.pop("DEFAULT")  # last, as torchvision lists it
    versions = WeightsEnum(f"{title}_Weights", files, module=module)  # type: ignore[call-arg]
    versions.__doc__ = f"The published ImageNet checkpoints of `{title.lower()}`."
    return versions
