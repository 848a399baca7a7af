"""Checks of ops that copy."""

from minitorch.core import dtypes, layouts, shapes
from minitorch.core.dtypes import Number
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments


def clone(self: Tensor, memory_format: layouts.memory_format | None) -> None:
    if memory_format and memory_format.order and len(memory_format.order) != self.ndim:
        raise RuntimeError(
            f"{memory_format} needs a tensor of rank {len(memory_format.order)}, "
            f"but this one has shape {list(self._shape)}"
        )


def to_copy(self: Tensor, dtype: dtypes.dtype, memory_format: layouts.memory_format | None) -> None:
    clone(self, memory_format)


def copy(self: Tensor, src: Tensor, non_blocking: bool) -> None:
    if src._shape != self._shape and not shapes.expands_to(src._shape, self._shape):
        raise RuntimeError(
            f"copy_: shape {list(src._shape)} does not broadcast to {list(self._shape)}"
        )


def fill(self: Tensor, value: Number) -> None:
    arguments.check_fits("fill_", value, self.dtype)


def fill_from_tensor(self: Tensor, value: Tensor) -> None:
    if value._shape:
        raise RuntimeError(f"fill_: the value must be 0-d, but has shape {list(value._shape)}")


def flip(self: Tensor, dims: Shape) -> None:
    arguments.dims("flip", "dims", dims, self)


def to_opaque(self: Tensor, format: str) -> None:
    ranks = {name: rank for rank, name in layouts.BLOCKED_FORMATS.items()}
    if format != layouts.PLAIN and format not in ranks:
        raise ValueError(f"to_opaque: unknown format {format!r}; choose plain, {', '.join(ranks)}")
    if ranks.get(format, self.ndim) != self.ndim:
        raise RuntimeError(
            f"to_opaque: format {format} needs {ranks[format]} dimensions, but got shape "
            f"{self._shape}. Use {layouts.BLOCKED_FORMATS.get(self.ndim, layouts.PLAIN)}."
        )
