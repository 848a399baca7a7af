"""New tensors, and copies of old ones."""

from collections.abc import Sequence

from minitorch.core import devices, dtypes, layouts, shapes, specs
from minitorch.core.dtypes import Number
from minitorch.core.promotion import overflow
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like
from minitorch.core.windows import Runs
from minitorch.rules import views

Format = layouts.memory_format | None


def empty(shape: Shape, dtype: dtypes.dtype, strides: Shape | None, device: devices.device) -> Spec:
    if strides is None:
        return specs.dense(shape, dtype, device)
    return Spec(shape, strides, dtype, device, layouts.strided)


def arange(
    start: Number, step: Number, count: int, dtype: dtypes.dtype, device: devices.device
) -> Spec:
    return specs.dense((count,), dtype, device)


def to_copy(self: Spec, dtype: dtypes.dtype, memory_format: Format) -> Spec:
    if memory_format and memory_format.order and len(memory_format.order) != self.ndim:
        raise RuntimeError(
            f"{memory_format} needs a tensor of rank {len(memory_format.order)}, "
            f"but this one has shape {list(self.shape)}"
        )
    return like(self, None, dtype, specs.order_for(self, memory_format))


def clone(self: Spec, memory_format: Format) -> Spec:
    return to_copy(self, self.dtype, memory_format)


def _require_values(op: str, source: Spec, device: devices.device) -> None:
    if source.device is devices.meta and device is not devices.meta:
        raise NotImplementedError(
            f"{op}: Cannot copy out of meta tensor; no data! To give a module memory, "
            "use to_empty(device=...)."
        )


def to_device(self: Spec, device: devices.device, non_blocking: bool) -> Spec:
    _require_values("to", self, device)
    return specs.dense(self.shape, self.dtype, device, specs.order_of(self))


def copy(self: Spec, src: Spec, non_blocking: bool) -> None:
    _require_values("copy_", src, self.device)
    if src.shape != self.shape and not shapes.expands_to(src.shape, self.shape):
        raise RuntimeError(
            f"copy_: shape {list(src.shape)} does not broadcast to {list(self.shape)}"
        )


def fill(self: Spec, value: Number) -> None:
    if not dtypes.holds(self.dtype, value):
        raise overflow("fill_", value, self.dtype)


def fill_from_tensor(self: Spec, value: Spec) -> None:
    _require_values("fill_", value, self.device)
    if value.ndim:
        raise RuntimeError(f"fill_: the value must be 0-d, but has shape {list(value.shape)}")


def cat(tensors: Sequence[Spec], dim: int) -> Spec:
    """Channels-last only if all are."""
    shape = tensors[0].shape
    shape = (*shape[:dim], sum([tensor.shape[dim] for tensor in tensors]), *shape[dim + 1 :])
    orders = set(map(specs.channels_last, set(tensors)))
    return like(tensors[0], shape, None, orders.pop() if len(orders) == 1 else None)


def stack(tensors: Sequence[Spec], dim: int) -> Spec:
    old, orders = tensors[0].shape, set()
    if len(old) > 3 or dim == len(old) == 3:
        orders = {specs.channels_last(views.unsqueeze(each, dim).spec) for each in set(tensors)}
    shape = (*old[:dim], len(tensors), *old[dim:])
    return like(tensors[0], shape, None, orders.pop() if len(orders) == 1 else None)


def rearrange(self: Spec, runs: Runs, fill: Number) -> Spec:
    shape = tuple([sum([run.length for run in along]) for along in runs])
    return like(self, shape, None, specs.channels_last(self))


def triangle(self: Spec, diagonal: int, upper: bool) -> Spec:
    return like(self)


def channels(self: Spec, first: int, count: int) -> Spec:
    return like(self, (self.shape[0], count, *self.shape[2:]), None, specs.channels_last(self))


def flip(self: Spec, dims: Shape) -> Spec:
    if len({shapes.wrap_dim("flip", dim, self.ndim) for dim in dims}) < len(dims):
        raise RuntimeError(f"flip: a dimension appears multiple times in {dims}")
    return like(self, order=specs.channels_last(self))


def to_opaque(self: Spec, format: str) -> None:
    ranks = {name: rank for rank, name in layouts.BLOCKED_FORMATS.items()}
    if format != layouts.PLAIN and format not in ranks:
        raise ValueError(f"to_opaque: unknown format {format!r}; choose plain, {', '.join(ranks)}")
    if ranks.get(format, self.ndim) != self.ndim:
        raise RuntimeError(
            f"to_opaque: format {format} needs {ranks[format]} dimensions, but got shape "
            f"{self.shape}. Use {layouts.BLOCKED_FORMATS.get(self.ndim, layouts.PLAIN)}."
        )


def to_dense(self: Spec) -> Spec:
    return like(self)
