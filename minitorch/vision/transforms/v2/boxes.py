"""Transforms of boxes alone."""

from typing import Any

from minitorch.core.tensor import Tensor
from minitorch.utils._pytree import tree_leaves, tree_map
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.samples import Params, Transform, find_labels
from minitorch.vision.tv_tensors import BoundingBoxes, Mask


class ConvertBoundingBoxFormat(Transform):
    """Boxes in another `BoundingBoxFormat`."""

    format: Any
    _transformed_types = (BoundingBoxes,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.convert_bounding_box_format(inpt, new_format=self.format)


class ClampBoundingBoxes(Transform):
    """Boxes, cut to their image."""

    _transformed_types = (BoundingBoxes,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.clamp_bounding_boxes(inpt)


class SanitizeBoundingBoxes(Transform):
    """Removes the boxes that are too small or leave the image, with their labels and masks.

    `labels_getter` is "default", None, or a function from the sample to one or more tensors.
    """

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: Any = "default"

    def forward(self, *inputs: Any) -> Any:
        sample = inputs if len(inputs) > 1 else inputs[0]
        found = [leaf for leaf in tree_leaves(sample) if isinstance(leaf, BoundingBoxes)]
        if len(found) != 1:
            raise ValueError(f"SanitizeBoundingBoxes: needs one BoundingBoxes, got {len(found)}")
        _, keep = functional.sanitize_bounding_boxes(
            found[0], min_size=self.min_size, min_area=self.min_area
        )
        labels = find_labels(self.labels_getter, sample)
        for label in (labels := [] if labels is None else tree_leaves(labels)):
            if not isinstance(label, Tensor) or label.shape[:1] != keep.shape:
                raise ValueError(f"SanitizeBoundingBoxes: {len(keep)} boxes have labels {label!r}")

        def kept(leaf: Any) -> Any:
            is_for_each_box = isinstance(leaf, Mask) and leaf.shape[:-2] == keep.shape
            if is_for_each_box or any(leaf is other for other in found + labels):
                return functional.alike(leaf[keep], leaf)
            return leaf

        return tree_map(kept, sample)
