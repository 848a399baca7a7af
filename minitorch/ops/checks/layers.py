"""Checks of the layers' indices."""

from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds


def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int | None, scale: bool, sparse: bool
) -> None:
    size = weight._shape[0]
    bounds.require_within(
        indices.to_dense(),
        0,
        size - 1,
        lambda index: IndexError(f"embedding: index {index} is out of range for size {size}"),
    )
