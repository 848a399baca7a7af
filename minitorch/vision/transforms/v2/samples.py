"""How a transform finds its way through a sample: any nest of tuples, lists and dicts."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.utils._pytree import tree_flatten, tree_unflatten
from minitorch.utils.data._utils import batch_forms
from minitorch.vision import _pillow, tv_tensors
from minitorch.vision.transforms import basic
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.functional import is_pure_tensor

Params = dict[str, Any]


def is_marked_image(value: Any) -> bool:
    return isinstance(value, tv_tensors.Image) or _pillow.is_image(value)


def is_image(value: Any) -> bool:
    return is_marked_image(value) or is_pure_tensor(value)


def is_annotation(value: Any) -> bool:
    return isinstance(value, tv_tensors.Mask | tv_tensors.BoundingBoxes)


def is_of(value: Any, kinds: Sequence[Any]) -> bool:
    """Whether it is an instance of one of the `kinds`, or passes one that is a test."""
    return any(isinstance(value, x) if isinstance(x, type) else x(value) for x in kinds)


def for_type(choices: Any, value: Any) -> Any:
    """An argument may be a dict with a choice for each class, and one for "others"."""
    return choices.get(type(value), choices.get("others")) if isinstance(choices, dict) else choices


def _agreed(what: str, found: set[tuple[int, ...]]) -> tuple[int, ...]:
    if not found:
        raise TypeError("The sample has no image")
    if len(found) > 1:
        raise ValueError(f"The parts of the sample must agree in {what}, but have {sorted(found)}")
    return found.pop()


def query_size(flat_inputs: Sequence[Any]) -> tuple[int, ...]:
    """The height and width that all images, masks and boxes among these have."""
    parts = (x for x in flat_inputs if is_image(x) or is_annotation(x))
    return _agreed("size", {tuple(functional.get_size(x)) for x in parts})


def query_chw(flat_inputs: Sequence[Any]) -> tuple[int, ...]:
    """The channels, height and width that all images among these have."""
    images = filter(is_image, flat_inputs)
    return _agreed("shape", {tuple(functional.get_dimensions(x)) for x in images})


def find_labels(labels_getter: Any, sample: Any) -> Any:
    """By "default", they are the second item, or the entry of a dict that is named like them."""
    if labels_getter != "default":
        return labels_getter and labels_getter(sample)
    holder = sample[1] if isinstance(sample, tuple | list) and len(sample) > 1 else sample
    if holder is not sample and is_pure_tensor(holder):
        return holder
    names = [x for x in holder if "label" in str(x).lower()] if isinstance(holder, Mapping) else []
    if not names:
        raise ValueError("The sample has no labels in a usual place. Pass a labels_getter.")
    return holder[min(names, key=lambda name: name.lower() != "labels")]


class Transform(basic.Transform):
    """The base class. Define `transform`, and `make_params` for what all parts must share.

    It is called with a sample, or with several arguments that make one. A plain tensor counts as
    an image only if it is the first, and there is no PIL image or `tv_tensors.Image`. All that
    is no image, mask or box passes through.
    """

    _transformed_types: ClassVar[tuple[Any, ...]] = Tensor, _pillow.is_image

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Raise if the sample, which has these leaves, cannot be served."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw, once for the sample whose parts these are."""
        return {}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Transform one part."""
        raise NotImplementedError(f"{type(self).__name__} must define transform or forward")

    def _parts(self, leaves: list[Any]) -> list[int]:
        """The positions of the leaves to transform."""
        plain = [at for at, leaf in enumerate(leaves) if is_pure_tensor(leaf)]
        others = plain if any(map(is_marked_image, leaves)) else plain[1:]
        kinds = self._transformed_types
        return [at for at, leaf in enumerate(leaves) if at not in others and is_of(leaf, kinds)]

    def forward(self, *inputs: Any) -> Any:
        leaves, nest = tree_flatten(inputs if len(inputs) > 1 else inputs[0])
        self.check_inputs(leaves)
        parts = self._parts(leaves)
        params = self.make_params([leaves[at] for at in parts])
        for at in parts:
            leaves[at] = self.transform(leaves[at], params)
        return tree_unflatten(leaves, nest)

    @batch_forms.mirrors(nn.Module.__call__, forward)
    def _call_on_batch(self, batch: Any) -> Any:
        form = batch_forms.find(self, "check_inputs", "make_params", "transform")
        is_hooked = self._forward_hooks or self._forward_pre_hooks
        return None if form is None or is_hooked else form(self, batch)


class Shared(Transform):
    """Makes the calls that an `Edit` picks on every part of a sample that they concern."""

    def __post_init__(self) -> None:
        if not 0 <= getattr(self, "p", 0) <= 1:
            raise ValueError(f"{type(self).__name__}: p must lie in [0, 1], got {self.p}")
        super().__post_init__()

    def _example(self, parts: list[Any]) -> Any:
        """The image that the calls are picked for."""
        return next(filter(is_image, parts), None)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {"calls": list(self._calls(self._example(flat_inputs)))}

    def transform(self, inpt: Any, params: Params) -> Any:
        for function, *arguments in params["calls"]:
            chosen = [for_type(argument, inpt) for argument in arguments]
            inpt = getattr(functional, function.__name__)(inpt, *chosen)
        return inpt


class Colouring(Shared):
    """It leaves masks and boxes alone."""

    _transformed_types = (is_image,)


class Placing(Shared):
    """What it draws depends on the size, which all parts must then share."""

    def _example(self, parts: list[Any]) -> Any:
        return ops.empty(query_size(parts), device="meta")
