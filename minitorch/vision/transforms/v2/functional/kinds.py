"""Serving each class of `tv_tensors` in its own way."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.core.torch_function import as_plain
from minitorch.vision.transforms import functional
from minitorch.vision.transforms.functional.geometry import NEAREST
from minitorch.vision.tv_tensors import BoundingBoxes, Mask, TVTensor, wrap

Function = Callable[..., Any]

_NEAREST_EXACT = functional.InterpolationMode.NEAREST_EXACT, "nearest-exact"


def is_pure_tensor(inpt: Any) -> bool:
    """Whether it is a tensor of none of the classes of `tv_tensors`."""
    return isinstance(inpt, Tensor) and not isinstance(inpt, TVTensor)


def alike(result: Any, inpt: Any) -> Any:
    """A result, or each in a tuple, in the class of `tv_tensors` that its input has, if any."""
    if isinstance(result, tuple):
        return tuple(alike(item, inpt) for item in result)
    return wrap(result, like=inpt) if isinstance(inpt, TVTensor) else result


def get_size(inpt: Any) -> list[int]:
    """The height and width of an image or a mask, or of the image that boxes lie on."""
    if isinstance(inpt, BoundingBoxes):
        return list(inpt.canvas_size)
    return functional.get_dimensions(inpt)[1:]


def to_dtype(inpt: Tensor, dtype: dtypes.dtype = dtypes.float32, scale: bool = False) -> Tensor:
    """The tensor in another dtype. With `scale`, an image's white stays white."""
    if scale and not isinstance(inpt, Mask | BoundingBoxes):
        return alike(functional.convert_image_dtype(as_plain(inpt), dtype), inpt)
    return inpt.to(dtype)


def of_images(function: Function) -> Function:
    """A function of plain images that keeps their class, and refuses masks and boxes."""

    @functools.wraps(function, ("__name__", "__qualname__", "__doc__"))
    def call(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inpt, Mask | BoundingBoxes):
            raise TypeError(f"{function.__name__} does not serve {type(inpt).__name__}")
        return alike(function(as_plain(inpt), *args, **kwargs), inpt)

    call.__module__ = __package__
    return call


def of_samples(function: Function, of_boxes: Function | None) -> Function:
    """`of_images` for a function that moves pixels, and so masks and perhaps boxes too."""
    on_image, signature = of_images(function), inspect.signature(function)

    @functools.wraps(on_image)
    def call(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(inpt, (Mask, BoundingBoxes) if of_boxes else Mask):
            return on_image(inpt, *args, **kwargs)
        given = signature.bind(as_plain(inpt), *args, **kwargs)
        given.apply_defaults()
        plain, options = given.arguments.pop("img"), given.arguments
        if of_boxes and isinstance(inpt, BoundingBoxes):
            return of_boxes(inpt, **options)
        if "interpolation" in options and options["interpolation"] not in _NEAREST_EXACT:
            options["interpolation"] = NEAREST
        return alike(function(plain, **options), inpt)

    return call
