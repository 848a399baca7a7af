"""Mixing each image of a batch, and its label, with the one before it."""

import math
from typing import Any

from minitorch import nn, ops
from minitorch.core.tensor import Tensor
from minitorch.utils._pytree import tree_flatten, tree_unflatten
from minitorch.vision import _pillow, tv_tensors
from minitorch.vision.transforms import draws
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.samples import (
    Params,
    Transform,
    find_labels,
    is_annotation,
    query_size,
)


def _blend(batch: Tensor, share: float) -> Tensor:
    return batch.roll(1, 0) * (1 - share) + batch * share


class _Mixing(Transform):
    alpha: float = 1.0
    num_classes: int | None = None
    labels_getter: Any = "default"

    def make_params(self, flat_inputs: list[Any]) -> Params:
        from minitorch.distributions import Beta  # slow to import

        alpha = ops.tensor([float(self.alpha)], device="cpu")
        return {"share": float(Beta(alpha, alpha).sample())}

    def _probabilities(self, labels: Any) -> Tensor:
        name = type(self).__name__
        if not isinstance(labels, Tensor) or labels.ndim not in (1, 2):
            raise ValueError(f"{name}: expected labels of shape (N,) or (N, K), got {labels!r}")
        if labels.ndim == 1:
            if self.num_classes is None:
                raise ValueError(f"{name}: labels of shape (N,) need num_classes")
            labels = nn.functional.one_hot(labels, self.num_classes)
        if self.num_classes not in (None, labels.shape[1]):
            raise ValueError(
                f"{name}: labels have {labels.shape[1]} classes, not {self.num_classes}"
            )
        return labels if labels.is_floating_point() else labels.float()

    def forward(self, *inputs: Any) -> Any:
        sample, name = inputs if len(inputs) > 1 else inputs[0], type(self).__name__
        leaves, nest = tree_flatten(sample)
        if any(is_annotation(leaf) or _pillow.is_image(leaf) for leaf in leaves):
            raise ValueError(f"{name} serves batches of tensors, and no masks or boxes")
        labels = find_labels(self.labels_getter, sample)
        probabilities = self._probabilities(labels)
        parts = self._parts([None if leaf is labels else leaf for leaf in leaves])
        params = self.make_params([leaves[at] for at in parts])
        for at in parts:
            batch = leaves[at]
            if batch.ndim != 4 + isinstance(batch, tv_tensors.Video) or len(batch) != len(labels):
                raise ValueError(
                    f"{name}: expected a batch of {len(labels)} images, got shape "
                    f"{list(batch.shape)}. Apply it to what the DataLoader gives."
                )
            leaves[at] = functional.alike(self.transform(batch, params), batch)
        mixed = _blend(probabilities, params["share"])
        return tree_unflatten([mixed if leaf is labels else leaf for leaf in leaves], nest)


class MixUp(_Mixing):
    """Blends images (N, C, H, W) by a share from Beta(alpha, alpha). Labels become (N, K)."""

    def transform(self, inpt: Any, params: Params) -> Any:
        if not inpt.is_floating_point():
            raise RuntimeError(f"MixUp: cannot blend {inpt.dtype}. Put ToDtype first.")
        return _blend(inpt, params["share"])


class CutMix(_Mixing):
    """Pastes a box from the image before, in a batch (N, C, H, W). Labels become (N, K)."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        reach = math.sqrt(1 - super().make_params(flat_inputs)["share"]) / 2

        def span(length: int) -> slice:
            centre, half = draws.below(length), int(reach * length)
            return slice(max(centre - half, 0), min(centre + half, length))

        height, width = query_size(flat_inputs)
        columns, rows = span(width), span(height)
        area = (rows.stop - rows.start) * (columns.stop - columns.start)
        return {"box": (..., rows, columns), "share": 1 - area / (height * width)}

    def transform(self, inpt: Any, params: Params) -> Any:
        result = inpt.clone()
        result[params["box"]] = inpt[params["box"]].roll(1, 0)
        return result
