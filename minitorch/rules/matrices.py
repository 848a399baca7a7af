"""Matrix products."""

from minitorch.core import dtypes
from minitorch.core.specs import Spec, like


def require_one_dtype(op: str, first: Spec, **others: Spec | None) -> None:
    for name, other in others.items():
        if other is not None and other.dtype is not first.dtype:
            raise RuntimeError(
                f"{op}: the input and {name} must have the same dtype, but got {first.dtype} and "
                f"{other.dtype}. Convert one, as with .to({other.dtype})."
            )
    if first.dtype is dtypes.bool_:
        dtypes.require(op, first.dtype, "numeric")


def matmul(self: Spec, mat2: Spec) -> Spec:
    if self.shape[-1] != mat2.shape[-2]:
        sizes = " and ".join("x".join(map(str, x.shape)) for x in (self, mat2))
        raise RuntimeError(f"matmul: mat1 and mat2 shapes cannot be multiplied ({sizes})")
    require_one_dtype("matmul", self, mat2=mat2)
    return like(self, (*self.shape[:-1], mat2.shape[-1]))


def outer_sum(self: Spec, other: Spec) -> Spec:
    return like(self, (self.shape[-1], other.shape[-1]))


def linear(input: Spec, weight: Spec, bias: Spec | None) -> Spec:
    if weight.ndim != 2 or input.shape[-1:] != weight.shape[1:]:
        raise RuntimeError(
            f"linear: mat1 and mat2 shapes cannot be multiplied: the last size of input "
            f"{input.shape} must be that of the 2-D weight {weight.shape}"
        )
    require_one_dtype("linear", input, weight=weight, bias=bias)
    return like(input, (*input.shape[:-1], weight.shape[0]))


def bilinear(left: Spec, right: Spec, weight: Spec) -> Spec:
    require_one_dtype("bilinear", left, input2=right, weight=weight)
    return like(left, (left.shape[0], weight.shape[0]))


def triple_outer_sum(first: Spec, second: Spec, third: Spec) -> Spec:
    return like(first, (first.shape[1], second.shape[1], third.shape[1]))
