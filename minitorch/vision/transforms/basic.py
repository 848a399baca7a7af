"""Composing transforms, converting images, and running a pipeline on a whole batch."""

import dataclasses
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from minitorch import nn
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.utils.data._utils import batch_forms
from minitorch.vision.transforms import draws, functional
from minitorch.vision.transforms.functional.conversion import Image, bytes_to_unit_range

Step = Callable[[Any], Any]
Calls = Iterator[tuple[Any, ...]]  # each is a function, and its arguments after the image


@dataclass_transform(eq_default=False)
class Transform(nn.Module):
    """A module whose annotated attributes are its arguments, as in a dataclass."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("minitorch."):  # a user's subclass is an ordinary class
            cls.__doc__ = cls.__doc__ or cls.__bases__[-1].__doc__
            dataclasses.dataclass(eq=False)(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        transform = super().__new__(cls)
        nn.Module.__init__(transform)  # which a dataclass's __init__ leaves out
        return transform

    def __post_init__(self) -> None:
        """Check and complete the arguments."""


class Edit(Transform):
    """A transform that picks calls of `functional`, which `v2` can make on a whole sample."""

    def _calls(self, img: Image) -> Calls:
        raise NotImplementedError

    def forward(self, img: Image) -> Any:
        for function, *arguments in self._calls(img):
            img = function(img, *arguments)
        return img


class Chance(Edit):
    """Calls `_function` with probability `p`."""

    _function: ClassVar[Callable[..., Image]]

    def _arguments(self, img: Image) -> tuple[Any, ...]:
        return ()

    def _calls(self, img: Image) -> Calls:
        if draws.happens(self.p):
            yield type(self)._function, *self._arguments(img)


def transform_batch(transform: Any, batch: Any) -> Tensor | None:
    """What `transform` makes of each image, stacked; or None if it has to see them one by one."""
    form = batch_forms.find(transform, "__call__", "forward")
    return None if form is None else form(transform, batch)


def takes_bytes(transform: Any) -> bool:
    """Whether it makes the same of an array of bytes as of their PIL image."""
    test = vars(type(transform)).get("_takes_bytes")  # a subclass may do anything
    return test is not None and test(transform)


class Compose:
    """Transforms, one after another."""

    def __init__(self, transforms: Sequence[Step]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    @batch_forms.mirrors(__call__)
    def _call_on_batch(self, batch: Any) -> Any:
        for transform in self.transforms:
            if (batch := transform_batch(transform, batch)) is None:
                break
        return batch

    def _takes_bytes(self) -> bool:
        return any(map(takes_bytes, self.transforms[:1]))

    def __repr__(self) -> str:
        return "".join([f"{type(self).__name__}(\n", *(f"    {x}\n" for x in self.transforms), ")"])


class ToTensor(Transform):
    """A PIL image or an H,W,C array as a C,H,W tensor. Bytes become floats in [0, 1]."""

    def __call__(self, pic: Image) -> Tensor:
        return functional.to_tensor(pic)

    def _takes_bytes(self) -> bool:
        return True

    @batch_forms.mirrors(__call__, nn.Module.forward)
    def _call_on_batch(self, batch: Any) -> Tensor | None:
        if not isinstance(batch, np.ndarray) or batch.dtype != np.uint8 or batch.ndim not in (3, 4):
            return None
        return bytes_to_unit_range(batch if batch.ndim == 4 else batch[..., None])


class Normalize(Transform):
    """`(tensor - mean) / std`, with one mean and deviation for each channel."""

    mean: Any
    std: Any
    inplace: bool = False

    def forward(self, tensor: Tensor) -> Tensor:
        return functional.normalize(tensor, self.mean, self.std, self.inplace)

    @batch_forms.mirrors(nn.Module.__call__, forward)
    def _call_on_batch(self, batch: Tensor) -> Tensor | None:
        return None if self._forward_hooks or self._forward_pre_hooks else self.forward(batch)


class LinearTransformation(Transform):
    """`(x - mean_vector) @ transformation_matrix` of each flattened image, as whitening needs."""

    transformation_matrix: Tensor
    mean_vector: Tensor

    def forward(self, tensor: Tensor) -> Tensor:
        matrix, count = self.transformation_matrix, tensor.shape[-3:].numel()
        if matrix.shape != (count, count) or self.mean_vector.shape != (count,):
            raise ValueError(
                f"LinearTransformation: a matrix of shape {list(matrix.shape)} and a mean of shape "
                f"{list(self.mean_vector.shape)} do not fit images of {count} values"
            )
        centred = tensor.reshape(-1, count) - self.mean_vector
        return (centred @ matrix.to(centred.dtype)).reshape(tensor.shape)


class PILToTensor(Transform):
    """A PIL image as a C,H,W tensor of the same values."""

    def forward(self, pic: Image) -> Tensor:
        return functional.pil_to_tensor(pic)


class ToPILImage(Transform):
    """A C,H,W tensor or an H,W,C array as a PIL image."""

    mode: str | None = None

    def forward(self, pic: Any) -> Image:
        return functional.to_pil_image(pic, self.mode)


class ConvertImageDtype(Transform):
    """A tensor in another dtype, scaled so that white stays white."""

    dtype: dtypes.dtype

    def forward(self, image: Tensor) -> Tensor:
        return functional.convert_image_dtype(image, self.dtype)


class Lambda(Transform):
    """Any function, as a transform."""

    lambd: Step

    def forward(self, img: Any) -> Any:
        return self.lambd(img)


class RandomApply(Transform):
    """All of the transforms with probability `p`, or else none."""

    transforms: Sequence[Step]
    p: float = 0.5

    def forward(self, img: Any) -> Any:
        return img if self.p < draws.uniform(0, 1) else Compose(self.transforms)(img)


class RandomChoice(Transform):
    """One of the transforms, chosen by Python's `random` with the weights `p`."""

    transforms: Sequence[Step]
    p: Sequence[float] | None = None

    def forward(self, *args: Any) -> Any:
        return random.choices(self.transforms, self.p)[0](*args)


class RandomOrder(Transform):
    """All of the transforms, shuffled by Python's `random`."""

    transforms: Sequence[Step]

    def forward(self, img: Any) -> Any:
        shuffled = list(self.transforms)
        random.shuffle(shuffled)
        return Compose(shuffled)(img)
