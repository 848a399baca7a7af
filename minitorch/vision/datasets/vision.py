"""What the image datasets share."""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain
from minitorch.utils.data import Dataset, default_collate
from minitorch.utils.data._utils.batch_forms import mirrors
from minitorch.vision import _pillow
from minitorch.vision.transforms.basic import takes_bytes, transform_batch

Transform = Callable[..., Any] | None


class assignable:
    """A property that gives way to a value that an instance is assigned."""

    def __init__(self, fget: Callable[[Any], Any]) -> None:
        self.fget, self.__doc__ = fget, fget.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.fget(instance)


class VisionDataset(Dataset[Any]):
    """Samples `(transform(image), target_transform(target))` from the files under `root`."""

    def __init__(
        self,
        root: Any = None,
        transforms: Transform = None,
        transform: Transform = None,
        target_transform: Transform = None,
    ) -> None:
        if transforms is not None and (transform, target_transform) != (None, None):
            raise ValueError(
                f"{type(self).__name__}: pass either transforms, or transform and target_transform"
            )
        self.root = os.path.expanduser(root) if isinstance(root, str | os.PathLike) else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = self._transformed if transforms is None else transforms

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def extra_repr(self) -> str:
        """Further lines for `repr`."""
        return ""

    def __repr__(self) -> str:
        lines = [
            f"Dataset {type(self).__name__}",
            f"Number of datapoints: {len(self)}",
            self.root and f"Root location: {self.root}",
            self.extra_repr(),
            self.transform and f"Transform: {self.transform}",
        ]
        return "\n".join(filter(None, lines)).replace("\n", "\n    ")


class InMemoryImages(VisionDataset):
    """Images held as one array of N,H,W or N,H,W,C bytes.

    Scripts replace `data` and `targets` with parts of them, or with other containers.
    """

    data: Any
    targets: Any
    classes: list[str]
    train: bool

    @assignable
    def class_to_idx(self) -> dict[str, int]:
        """The target for each class's name."""
        return {name: index for index, name in enumerate(self.classes)}

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = self._channels_last(as_array(self.data)[operator.index(index)])
        if image.dtype != np.uint8 or not takes_bytes(self.transform):
            image = _pillow.module().fromarray(image)
        return self._transformed(image, self._target(index))

    @mirrors(__getitem__)
    def _get_batch(self, indices: np.ndarray) -> list[Any] | None:
        pixels = as_array(self.data)
        if not isinstance(pixels, np.ndarray) or not takes_bytes(self.transform):
            return None
        images = transform_batch(self.transform, self._channels_last(pixels[indices]))
        if images is None:
            return None
        targets = list(map(self._target, indices.tolist()))
        if self.target_transform is not None:
            targets = list(map(self.target_transform, targets))
        return [as_plain(images), default_collate(targets)]

    def _target(self, index: Any) -> Any:
        return self.targets[index]

    def _channels_last(self, pixels: np.ndarray) -> np.ndarray:
        return pixels


class PlanarImages(InMemoryImages):
    """Images held as one array `data` of N,C,H,W bytes, with their targets in `labels`."""

    labels: Any
    split: str

    def extra_repr(self) -> str:
        return f"Split: {self.split}"

    def _target(self, index: Any) -> int | None:
        return None if self.labels is None else int(self.labels[index])

    def _channels_last(self, pixels: np.ndarray) -> np.ndarray:
        return np.moveaxis(pixels, -3, -1)


def as_array(data: Any) -> Any:
    return data._plain_array() if isinstance(data, Tensor) else data
