"""Products and factorisations."""

from minitorch.core import dtypes, shapes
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


def _matrices(op: str, self: Spec) -> tuple[shapes.Shape, int, int]:
    if self.ndim < 2:
        raise RuntimeError(f"linalg.{op}: expected matrices, but got shape {list(self.shape)}")
    return self.shape[:-2], *self.shape[-2:]  # type: ignore[return-value]


def qr(self: Spec, complete: bool) -> tuple[Spec, Spec]:
    batch, rows, columns = _matrices("qr", self)
    inner = rows if complete else min(rows, columns)
    return like(self, (*batch, rows, inner)), like(self, (*batch, inner, columns))


def singular_values(self: Spec) -> tuple[Spec, Spec, Spec]:
    batch, rows, columns = _matrices("svd", self)
    u, vh = qr(self, False)
    return like(self, (*batch, min(rows, columns))), u, vh


def solve(a: Spec, b: Spec) -> Spec:
    if b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise RuntimeError(f"linalg.solve: shapes {list(a.shape)} and {list(b.shape)} do not fit")
    batch = shapes.broadcast("linalg.solve", a.shape[:-2], b.shape[:-2])
    return like(b, batch + b.shape[-2:])


def square(self: Spec) -> Spec:
    return like(self)


def det(self: Spec) -> Spec:
    return like(self, self.shape[:-2])


def slogdet(self: Spec) -> tuple[Spec, Spec]:
    return det(self), det(self)
