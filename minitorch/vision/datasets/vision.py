"""What the image datasets share."""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core.tensor import Tensor
from minitorch.utils.data import Dataset, default_collate
from minitorch.utils.data._utils.batch_forms import mirrors
from minitorch.vision import _pillow
from minitorch.vision.transforms.basic import starts_with_to_tensor, transform_batch

Transform = Callable[..., Any] | None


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

    def __repr__(self) -> str:
        facts = {"Number of datapoints": len(self), "Root": self.root, "Transform": self.transform}
        lines = [f"{name}: {value}" for name, value in facts.items() if value is not None]
        return "\n".join([f"Dataset {type(self).__name__}", *lines]).replace("\n", "\n    ")


class InMemoryImages(VisionDataset):
    """Images held as one array of N,H,W or N,H,W,C bytes.

    Scripts replace `data` and `targets` with parts of them, or with other containers.
    """

    data: Any
    targets: Any
    classes: list[str]

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The target for each class's name."""
        return {name: index for index, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = as_array(self.data)[operator.index(index)]
        # ToTensor makes the same of the bytes as of their PIL image.
        if image.dtype != np.uint8 or not starts_with_to_tensor(self.transform):
            image = _pillow.module().fromarray(image)
        return self._transformed(image, self._target(index))

    @mirrors(__getitem__)
    def _get_batch(self, indices: np.ndarray) -> list[Any] | None:
        pixels = as_array(self.data)
        if not isinstance(pixels, np.ndarray) or not starts_with_to_tensor(self.transform):
            return None
        if (images := transform_batch(self.transform, pixels[indices])) is None:
            return None
        targets = list(map(self._target, indices.tolist()))
        if self.target_transform is not None:
            targets = list(map(self.target_transform, targets))
        return [images, default_collate(targets)]

    def _target(self, index: Any) -> Any:
        return self.targets[index]


def as_array(data: Any) -> Any:
    return data._plain_array() if isinstance(data, Tensor) else data
