"""Checks of the products and layers, made after autocast has had its say on dtypes."""

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds
from minitorch.kernels.windows import Window


def _same_dtype(op: str, first: Tensor, **others: Tensor | None) -> None:
    for name, other in others.items():
        if other is not None and other.dtype is not first.dtype:
            raise RuntimeError(
                f"{op}: the input and {name} must have the same dtype, but got {first.dtype} and "
                f"{other.dtype}. Convert one, as with .to({other.dtype})."
            )
    if first.dtype is dtypes.bool_:
        dtypes.require(op, first.dtype, "numeric")


def matmul(self: Tensor, mat2: Tensor) -> None:
    if self._shape[-1] != mat2._shape[-2]:
        sizes = " and ".join("x".join(map(str, x._shape)) for x in (self, mat2))
        raise RuntimeError(f"matmul: mat1 and mat2 shapes cannot be multiplied ({sizes})")
    _same_dtype("matmul", self, mat2=mat2)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    if len(weight._shape) != 2 or input._shape[-1:] != weight._shape[1:]:
        raise RuntimeError(
            f"linear: mat1 and mat2 shapes cannot be multiplied: the last size of input "
            f"{input._shape} must be that of the 2-D weight {weight._shape}"
        )
    _same_dtype("linear", input, weight=weight, bias=bias)


def convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int
) -> None:
    sums_wider = input.dtype is dtypes.int16 and bias is not None and bias.dtype is dtypes.int32
    _same_dtype("convolution", input, weight=weight, bias=None if sums_wider else bias)


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
) -> None:
    if target.dtype is not dtypes.int64:
        raise RuntimeError(f"cross_entropy: expected int64 class numbers, but got {target.dtype}")
    if weight is not None and weight._shape != logits._shape[1:]:
        raise RuntimeError(
            f"cross_entropy: weight {weight._shape} must cover {logits._shape[1]} classes"
        )
    _same_dtype("cross_entropy", logits, weight=weight)


def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int | None, scale: bool, sparse: bool
) -> None:
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: 'weight' must be 2-D, but has shape {weight._shape}")
    if indices.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(
            f"embedding: indices must be int64 or int32, not {indices.dtype}. Use .long()."
        )
    size = weight._shape[0]
    bounds.require_within(
        indices.to_dense(),
        0,
        size - 1,
        lambda index: IndexError(f"embedding: index {index} is out of range for size {size}"),
    )
