"""PyTorch's names, old and current, for things that minitorch calls otherwise."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from minitorch import autograd, ops
from minitorch.core import dtypes, gate, layouts
from minitorch.core.tensor import Tensor
from minitorch.ops import (
    arguments,
)
from minitorch.ops.creation import Options
from minitorch.ops.declaration import attribute, declare

__all__ = ["mkldnn_convolution", "range"]

_mkldnn = layouts.opaque


@declare("method")
def to_mkldnn(self: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """`to_opaque`, after any change of dtype."""
    return self.to(dtype).to_opaque()


@attribute()
def is_mkldnn(self: Tensor) -> bool:
    """`is_opaque`."""
    return self.is_opaque


@declare("function")
def mkldnn_convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    padding: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, by the weight's rank. Here padding comes before stride."""
    by_rank = {3: ops.conv1d, 4: ops.conv2d, 5: ops.conv3d}
    if arguments.tensor("mkldnn_convolution", "weight", weight).ndim not in by_rank:
        raise RuntimeError(f"mkldnn_convolution: expected a 3D to 5D weight, got {weight.shape}")
    return by_rank[weight.ndim](input, weight, bias, stride, padding, dilation, groups)


@declare("function")
def range(start: float, end: float, step: float = 1, **options: Any) -> Tensor:
    """`arange`, but `end` is included, and the dtype is by default a float."""
    gate.warn("range is deprecated: use arange, which leaves `end` out", stacklevel=2)
    start, end, step = (
        arguments.real("range", "start, end and step", x) for x in (start, end, step)
    )
    if not step or not 0 <= (end - start) / step < math.inf:
        raise RuntimeError(f"range: cannot get from {start} to {end} in steps of {step}")
    new = Options("range", **options)
    counts = ops.arange(int((end - start) / step + 1), dtype=dtypes.float64, device=new.device)
    return new.finish((start + counts * step).to(new.dtype))


@declare("method")
def __rdiv__(self: Tensor, other: Any) -> Tensor:
    """other / self, under its name from Python 2."""
    return other / self


class _EveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_EveryTensor):
    """`Variable(x, requires_grad)` is `x.detach().requires_grad_(requires_grad)`."""

    def __new__(
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False
    ) -> Any:
        if volatile:
            warnings.warn("volatile has no effect; use `with no_grad():`", stacklevel=2)
        values = Tensor() if data is None else arguments.tensor("Variable", "data", data)
        return values.detach().requires_grad_(requires_grad)


vars(autograd)["Variable"] = Variable
