"""Published ImageNet weights, and the preprocessing that each expects."""

import enum
from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.vision import transforms
from minitorch.vision.transforms import functional

_HOME = "https://download.pytorch.org/models/"


def _as_unit_floats(img: Any) -> Tensor:
    if isinstance(img, Tensor):
        return functional.convert_image_dtype(img)
    return functional.to_tensor(img)


class WeightsEnum(enum.Enum):
    """The checkpoints of one model. A member's value is the name of its file."""

    @property
    def url(self) -> str:
        """Where the checkpoint is published."""
        return _HOME + self.value

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> dict[str, Tensor]:
        """The weights, downloaded unless they are in the hub's cache."""
        from minitorch import hub

        return hub.load_state_dict_from_url(self.url, progress=progress, check_hash=check_hash)

    def transforms(self) -> transforms.Compose:
        """What turns a PIL image or a tensor into an input for these weights."""
        return transforms.Compose(
            [
                transforms.Resize(256 if self.name == "IMAGENET1K_V1" else 232),
                transforms.CenterCrop(224),
                _as_unit_floats,
                transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )


def published(title: str, model: str, *hashes: str) -> Any:
    """An enum of a model's versions, oldest first. The newest is also `DEFAULT`."""
    files = {f"IMAGENET1K_V{n}": f"{model}-{digest}.pth" for n, digest in enumerate(hashes, 1)}
    files["DEFAULT"] = f"{model}-{hashes[-1]}.pth"
    versions = WeightsEnum(f"{title}_Weights", files, module=f"{__package__}.resnet")  # type: ignore[call-arg]
    versions.__doc__ = f"The published ImageNet checkpoints of `{model}`."
    return versions
