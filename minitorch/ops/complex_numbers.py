"""Making complex tensors, and taking them apart."""

from collections.abc import Callable
from typing import Any

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.declaration import attribute, declare
from minitorch.ops.derivatives.complex_numbers import direction
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import as_float
from minitorch.ops.shape import broadcast_tensors

__all__ = [
    "adjoint", "angle", "complex", "conj", "conj_physical", "imag", "is_conj", "is_neg", "isreal",
    "polar", "real", "resolve_conj", "resolve_neg", "sgn", "vdot",
]  # fmt: skip


def _require_parts(op: str, first: Tensor, second: Tensor) -> None:
    if first.dtype is not second.dtype or first.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(
            f"{op}: both tensors must be float32, or both float64, but got {first.dtype} and "
            f"{second.dtype}"
        )


@declare("function, out")
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """real + i imag"""
    _require_parts("complex", real, imag)
    parts = broadcast_tensors(real, imag)
    return table.view_as_complex(table._stack(parts, parts[0].ndim).contiguous())


@declare("function, out")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these moduli and angles: abs * exp(i angle)."""
    _require_parts("polar", abs, angle)
    return complex(abs * angle.cos(), abs * angle.sin())


@declare("function")
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    is_complex = arguments.tensor("real", "input", input).dtype.is_complex
    return table.view_as_real(input).select(-1, 0) if is_complex else input


@declare("function")
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    if not arguments.tensor("imag", "input", input).dtype.is_complex:
        raise RuntimeError(f"imag is not implemented for tensors of {input.dtype}, which are real")
    return table.view_as_real(input).select(-1, 1)


def _setter(part: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Any], None]:
    def assign(self: Tensor, value: Any) -> None:
        self._require_strided(f"assigning to .{part.__name__}")
        part(self)[...] = value

    return assign


@attribute(_setter(real))
def tensor_real(self: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is its own."""
    return real(self)


@attribute(_setter(imag))
def tensor_imag(self: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    return imag(self)


@declare("function, method, out")
def angle(input: Tensor) -> Tensor:
    """The angle to the positive real axis, in [-pi, pi]."""
    if input.dtype.is_complex:
        return table.atan2(imag(input), real(input))
    return table.atan2(0, as_float(input) + 0)  # which turns -0.0 into 0.0


@declare("function, method, inplace, out")
def sgn(input: Tensor) -> Tensor:
    """input / abs(input), and 0 at 0: `sign`, for complex numbers too."""
    return direction(input, input.abs()) if input.dtype.is_complex else input.sign()


@declare("function, method, out")
def isreal(input: Tensor) -> Tensor:
    """Where the imaginary part is 0."""
    if input.dtype.is_complex:
        return imag(input) == 0
    return input.new_ones(input._shape, dtype=dtypes.bool_)


@declare("function, method")
def conj(input: Tensor) -> Tensor:
    """The complex conjugates, in new memory. A real tensor is returned as it is."""
    is_complex = arguments.tensor("conj", "input", input).dtype.is_complex
    return table._conj(input) if is_complex else input


@declare("function, method, inplace, out")
def conj_physical(input: Tensor) -> Tensor:
    """The same as `conj`."""
    return conj(input)


@declare("function, method")
def is_conj(input: Tensor) -> bool:
    """False: no tensor is a view with a conjugation pending, since `conj` copies."""
    return False


@declare("function, method")
def is_neg(input: Tensor) -> bool:
    """False: no tensor is a view with a negation pending."""
    return False


@declare("function, method")
def resolve_conj(input: Tensor) -> Tensor:
    """The tensor itself, which has no conjugation pending."""
    return input


@declare("function, method")
def resolve_neg(input: Tensor) -> Tensor:
    """The tensor itself, which has no negation pending."""
    return input


@declare("function, method")
def adjoint(input: Tensor) -> Tensor:
    """The conjugates, with the last two dimensions swapped."""
    return conj(input).mT


@attribute()
def mH(self: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return adjoint(self)


@attribute()
def H(self: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if self.ndim not in (0, 2):
        raise RuntimeError(f"H is for matrices, not shape {list(self._shape)}. For batches use mH.")
    return adjoint(self)


@declare("function, method, out")
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """The inner product of two vectors, with the first conjugated."""
    return conj(input).dot(other)
