"""Tensors whose class tells `transforms.v2` what they hold."""

import enum
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from minitorch import ops
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain, call_plainly
from minitorch.vision import _pillow

_KEEP_THE_CLASS = (Tensor.clone, Tensor.detach, Tensor.requires_grad_, Tensor.to)


class TVTensor(Tensor):
    """Ops on one give plain tensors, but for `clone`, `detach`, `to` and those in place."""

    _least_dims = 0

    def __new__(
        cls, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool | None = None
    ) -> Self:
        if _pillow.is_image(data):
            data = _pillow.planes_of(data)
        tensor = ops.as_tensor(as_plain(data), dtype=dtype, device=device)
        if requires_grad is not None:
            tensor.requires_grad_(requires_grad)
        if tensor.ndim < cls._least_dims - 1:
            raise ValueError(f"{cls.__name__}: shape {list(tensor.shape)} has too few dimensions")
        return (tensor[None] if tensor.ndim < cls._least_dims else tensor).as_subclass(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """`__new__` has done it all."""

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = call_plainly(func, args, kwargs or {})
        if func in _KEEP_THE_CLASS and args and isinstance(args[0], cls) and result is not args[0]:
            return wrap(result, like=args[0])
        return result


class Image(TVTensor):
    """An image or a batch of them, (..., C, H, W), from a PIL image or what `as_tensor` takes."""

    _least_dims = 3


class Video(Image):
    """Frames (..., T, C, H, W), which are all transformed alike."""


class Mask(TVTensor):
    """Labels of pixels, (..., H, W). They move with their image, and are never blended."""


class BoundingBoxFormat(enum.Enum):
    """Two corners, a corner and a size, or a centre and a size."""

    XYXY = "XYXY"
    XYWH = "XYWH"
    CXCYWH = "CXCYWH"

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return cls.__members__.get(str(value).upper())


class BoundingBoxes(TVTensor):
    """Boxes (N, 4) on an image whose `(height, width)` is `canvas_size`.

    Transforms cut them to the image, unless `clamping_mode` is None.
    """

    _least_dims = 2
    format: Any
    canvas_size: Sequence[int]
    clamping_mode: str | None

    def __new__(
        cls,
        data: Any,
        *,
        format: BoundingBoxFormat | str,
        canvas_size: Sequence[int],
        clamping_mode: str | None = "soft",
        **options: Any,
    ) -> Self:
        boxes = super().__new__(cls, data, **options)
        if boxes.ndim != 2 or boxes.shape[1] != 4:
            raise ValueError(f"BoundingBoxes: expected shape (N, 4), got {list(boxes.shape)}")
        boxes.format = BoundingBoxFormat(format)
        boxes.canvas_size, boxes.clamping_mode = canvas_size, clamping_mode
        return boxes

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, format={self.format}, canvas_size={self.canvas_size})"


Kind = TypeVar("Kind", bound=TVTensor)


def wrap(wrappee: Tensor, *, like: Kind, **kwargs: Any) -> Kind:
    """`wrappee` in the class of `like` and with its attributes, which keywords may replace."""
    wrapped = wrappee.as_subclass(type(like))
    vars(wrapped).update(vars(like), **kwargs)
    return wrapped
