"""The `Complex` kernels: what stands in for an op whose own kernels are for real numbers."""

import math
from typing import Any

from minitorch.core.generator import Generator
from minitorch.core.nested import map_tensors
from minitorch.core.promotion import result_type
from minitorch.core.requests import WRITE_ONE
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops.complex_numbers import complex
from minitorch.ops.generated import functions as table
from minitorch.ops.shape import broadcast_tensors
from minitorch.planning.op import Op


def modulus(self: Tensor) -> Tensor:
    return table._modulus(self)


def arc(self: Tensor, *, op: Op) -> Tensor:
    return table._arc(self, op.name)


def _promoted(*operands: Any) -> tuple[Tensor, ...]:
    dtype, like = result_type(*operands), next(x for x in operands if isinstance(x, Tensor))
    return broadcast_tensors(
        *[
            x.to(dtype) if isinstance(x, Tensor) else like.new_full((), x, dtype=dtype)
            for x in operands
        ]
    )


def power(self: Any, exponent: Any) -> Tensor:
    if type(exponent) in (int, float) and exponent == 2:
        return self.square()
    self, exponent = _promoted(self, exponent)
    return table._complex_power(self, exponent)


def power_of(self: Tensor, base: Any) -> Tensor:
    return power(base, self)


def isinf(self: Tensor) -> Tensor:
    return self.real.isinf() | self.imag.isinf()


def isfinite(self: Tensor) -> Tensor:
    return self.real.isfinite() & self.imag.isfinite()


def softsign(self: Tensor) -> Tensor:
    return self / (1 + self.abs())


def tanhshrink(self: Tensor) -> Tensor:
    return self - self.tanh()


def silu(self: Tensor) -> Tensor:
    return self * self.sigmoid()


def logaddexp(self: Any, other: Any) -> Tensor:
    a, b = _promoted(self, other)
    a_leads = a.real >= b.real
    high, low = a.where(a_leads, b), b.where(a_leads, a)
    return high + (low - high).masked_fill(low.real == -math.inf, -math.inf).exp().log1p()


def logsumexp(self: Tensor, dim: Shape, keepdim: bool) -> Tensor:
    peak = self.real.detach().logsumexp(dim, True).nan_to_num(0.0, 0.0, 0.0)
    total = (self - peak).exp().sum(dim, keepdim)
    return total.log() + peak.reshape(total._shape)


def norm(self: Tensor, dim: Shape, keepdim: bool) -> Tensor:
    result = table._norm(table.view_as_real(self), (*dim, self.ndim), keepdim)
    return result.squeeze(-1) if keepdim else result


def variance(self: Tensor, dim: Shape, keepdim: bool, freedom: float, root: bool) -> Tensor:
    parts = table._variance(table.view_as_real(self), dim, keepdim, freedom, root)
    return table._norm(parts, (parts.ndim - 1,), False) if root else parts.sum(-1)


def convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any, op: Op
) -> Tensor:
    """Four real ones."""

    def real(x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
        return op.call(x, w, b, *options, WRITE_ONE)

    x, y, a, b = (part.contiguous() for z in (input, weight) for part in (z.real, z.imag))
    shift, rise = (None, None) if bias is None else (bias.real, bias.imag)
    return complex(real(x, a, shift) - real(y, b), real(x, b, rise) + real(y, a))


def _to_write(z: Tensor) -> Tensor:
    z._require_strided("writing to the parts of complex numbers")  # or they would be a copy
    return table.view_as_real(z)


def uniform_(self: Tensor, a: float, b: float, generator: Generator | None) -> Tensor:
    _to_write(self).uniform_(a, b, generator=generator)
    return self


def normal_(self: Tensor, mean: float, std: float, generator: Generator | None) -> Tensor:
    _to_write(self).normal_(mean, std / math.sqrt(2), generator=generator)
    return self


def step(*args: Any, op: Op) -> None:
    """To an optimizer, a complex parameter is two real ones."""
    op.call(*map_tensors(lambda x: _to_write(x) if x.is_complex() else x, args), ())
