"""New tensors of a given shape."""

import math
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes, layouts
from minitorch.core.devices import Device
from minitorch.core.dtypes import Number
from minitorch.core.layouts import strided
from minitorch.core.shapes import Shape, dense_strides
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import batched_like
from minitorch.kernels import copying
from minitorch.ops import arguments, writing
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table

__all__ = [
    "arange", "empty", "empty_like", "empty_strided", "eye", "fill", "full", "full_like",
    "linspace", "logspace", "ones", "ones_like", "scalar_tensor", "zeros", "zeros_like",
]  # fmt: skip


class Options:
    """The keywords that every factory takes."""

    def __init__(
        self,
        op: str,
        default_dtype: dtypes.dtype | None = None,
        *,
        dtype: Any = None,
        layout: layouts.layout | None = None,
        device: Device = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
        memory_format: layouts.memory_format | None = None,
        out: Tensor | None = None,
    ) -> None:
        self.device = devices.resolve(
            op, out.device if device is None and out is not None else device
        )
        if dtype is None:
            dtype = out.dtype if out is not None else default_dtype or dtypes.get_default_dtype()
        self.op, self.dtype = op, arguments.scalar_type(op, "dtype", dtype)
        self.layout, self.memory_format = layout, memory_format
        self.requires_grad, self.pin_memory, self.out = requires_grad, pin_memory, out

    def empty(self, *size: Any) -> Tensor:
        shape = arguments.size(self.op, size)
        order = self.memory_format and self.memory_format.order
        if order and len(order) != len(shape):
            raise RuntimeError(f"{self.op}: {self.memory_format} needs rank {len(order)}: {shape}")
        strides = dense_strides(shape, order) if order else None
        return table._empty(shape, self.dtype, strides, self.device)

    def empty_like(self, input: Tensor) -> Tensor:
        if input.device is self.device:
            return table._empty_like(input, self.dtype, self.memory_format)
        if input.layout.is_sparse:
            return table._empty_like(input, self.dtype, None).to(self.device)
        strides = dense_strides(input._shape, copying.order_for(input, self.memory_format))
        return table._empty(input._shape, self.dtype, strides, self.device)

    def finish(self, tensor: Tensor) -> Tensor:
        if tensor.device is not self.device:
            tensor = tensor.to(self.device)
        if self.pin_memory:
            tensor = tensor.pin_memory()
        if self.layout is not None and self.layout is not tensor.layout:
            tensor = _in_layout(tensor, self.layout)
        if self.out is not None:
            tensor = writing.store(self.op, tensor, self.out)
        return tensor.requires_grad_() if self.requires_grad else tensor


def _in_layout(tensor: Tensor, layout: layouts.layout) -> Tensor:
    if layout.is_sparse:
        return tensor.to_sparse(layout=layout)
    return tensor.to_dense() if layout is strided else tensor.to_opaque()


def inherit(self: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    """The options of a factory whose dtype and device default to those of `self`."""
    if options.get("device") is None:
        options = options | {"device": self.device}
    return options | {"dtype": options.get("dtype") or self.dtype}


def like(op: str, input: Tensor, options: dict[str, Any]) -> Options:
    arguments.tensor(op, "input", input)
    if options.get("device") is None:
        options = options | {"device": input.device}
    return Options(op, input.dtype, **options)


def sizes_of(op: str, spread: tuple[Any, ...], size: Any) -> tuple[Any, ...]:
    if not spread and size is None:
        raise TypeError(f"{op}() needs a size; for a 0-d tensor, pass ()")
    return spread or (size,)


@declare("function")
def empty(*sizes: Any, size: Any = None, **options: Any) -> Tensor:
    """A tensor whose values are whatever its memory held."""
    new = Options("empty", **options)
    return new.finish(new.empty(*sizes_of("empty", sizes, size)))


@declare("function")
def zeros(*sizes: Any, size: Any = None, **options: Any) -> Tensor:
    """A tensor of zeros."""
    new = Options("zeros", **options)
    return new.finish(new.empty(*sizes_of("zeros", sizes, size)).zero_())


@declare("function")
def ones(*sizes: Any, size: Any = None, **options: Any) -> Tensor:
    """A tensor of ones."""
    new = Options("ones", **options)
    return new.finish(new.empty(*sizes_of("ones", sizes, size)).fill_(1))


@declare("function")
def full(size: Any, fill_value: complex | Tensor, **options: Any) -> Tensor:
    """A tensor filled with one value, whose type decides the dtype."""
    value = arguments.number("full", "fill_value", fill_value)
    new = Options("full", dtypes.of_number(value), **options)
    return new.finish(new.empty(size).fill_(value))


@declare("function")
def scalar_tensor(s: Number, **options: Any) -> Tensor:
    """A 0-d tensor of one value, in the default dtype."""
    return full((), s, **options | {"dtype": options.get("dtype") or dtypes.get_default_dtype()})


@declare("function")
def empty_strided(size: Shape, stride: Shape, **options: Any) -> Tensor:
    """An uninitialised tensor with exactly these strides."""
    new = Options("empty_strided", **options)
    shape, strides = arguments.size(new.op, (size,)), arguments.size(new.op, (stride,))
    if len(shape) != len(strides):
        raise RuntimeError(f"empty_strided: size {shape} and stride {strides} differ in length")
    return new.finish(table._empty(shape, new.dtype, strides, new.device))


@declare("function")
def empty_like(input: Tensor, **options: Any) -> Tensor:
    """An uninitialised tensor with the shape, dtype, layout and strides of `input`."""
    new = like("empty_like", input, options)
    return new.finish(new.empty_like(input))


@declare("function")
def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """Zeros, with the shape, dtype, layout and strides of `input`."""
    new = like("zeros_like", input, options)
    return new.finish(new.empty_like(input).zero_())


@declare("function")
def ones_like(input: Tensor, **options: Any) -> Tensor:
    """Ones, with the shape, dtype, layout and strides of `input`."""
    return full_like(input, 1, **options)


@declare("function")
def full_like(input: Tensor, fill_value: complex | Tensor, **options: Any) -> Tensor:
    """One value, with the shape, dtype, layout and strides of `input`."""
    new = like("full_like", input, options)
    return new.finish(
        new.empty_like(input).fill_(arguments.number(new.op, "fill_value", fill_value))
    )


@declare("function")
def fill(input: Tensor, value: Number | Tensor) -> Tensor:
    """`fill_` on a copy."""
    return arguments.tensor("fill", "input", input).clone().fill_(value)


def _with_layout(self: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    """Whoever builds on `self.new_zeros` gets an opaque result for an opaque `self`."""
    inherited = inherit(self, options)
    if self.layout is layouts.opaque and not options.get("layout"):
        inherited["layout"] = layouts.opaque
    return inherited


@declare("method")
def new_empty(self: Tensor, *sizes: Any, **options: Any) -> Tensor:
    """`empty`, with this tensor's dtype and device, and opaque if it is."""
    return batched_like(self, empty(*sizes, **_with_layout(self, options)))


@declare("method")
def new_zeros(self: Tensor, *sizes: Any, **options: Any) -> Tensor:
    """`zeros`, with this tensor's dtype and device, and opaque if it is."""
    return batched_like(self, zeros(*sizes, **_with_layout(self, options)))


@declare("method")
def new_ones(self: Tensor, *sizes: Any, **options: Any) -> Tensor:
    """`ones`, with this tensor's dtype and device, and opaque if it is."""
    return batched_like(self, ones(*sizes, **_with_layout(self, options)))


@declare("method")
def new_full(self: Tensor, size: Any, fill_value: complex, **options: Any) -> Tensor:
    """`full`, with this tensor's dtype and device, and opaque if it is."""
    return batched_like(self, full(size, fill_value, **_with_layout(self, options)))


@declare("method")
def new_empty_strided(self: Tensor, size: Shape, stride: Shape, **options: Any) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device."""
    return batched_like(
        self, empty_strided(size, stride, **_with_layout(self, {"layout": strided} | options))
    )


@declare("function")
def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """start, start + step, ... up to but without `end`. `arange(n)` counts from 0."""
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = (arguments.number("arange", "start, end and step", x) for x in bounds)
    whole = all(isinstance(x, int) for x in (start, end, step))
    new = Options("arange", dtypes.int64 if whole else None, **options)
    if new.dtype.is_complex:
        raise NotImplementedError(f"arange is not implemented for {new.dtype}. Use linspace.")
    if new.dtype is dtypes.int64 and not whole and math.isfinite(start + end + step):
        if 0 < abs(step) < 1:
            raise ValueError(f"arange: a step of {step} is 0 in int64. Choose a float dtype.")
        start, end, step, whole = int(start), int(end), int(step), True
    if not step or not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError(f"arange: cannot get from {start} to {end} in steps of {step}")
    count = len(range(start, end, step)) if whole else math.ceil((end - start) / step)
    if not new.dtype.is_floating_point:
        start, step = int(start), int(step)
        for extreme in (start, start + (count - 1) * step) if count else ():
            arguments.check_fits("arange", extreme, new.dtype)
    return new.finish(table._arange(start, step, count, new.dtype, new.device))


def _dtype_between(*bounds: Any) -> dtypes.dtype:
    """The default dtype, or its complex twin if a bound is complex."""
    is_complex = any(
        x.is_complex() if isinstance(x, Tensor) else np.iscomplexobj(x) for x in bounds
    )
    return dtypes.of_number(1j if is_complex else 1.0)


def _lacks_values(*bounds: Any) -> bool:
    return any(isinstance(bound, Tensor) and bound.is_meta for bound in bounds)


@declare("function")
def linspace(start: Any, end: Any, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    new = Options("linspace", _dtype_between(start, end), **options)
    if _lacks_values(start, end):
        return empty(steps, dtype=new.dtype, device=devices.meta)
    read = arguments.number if new.dtype.is_complex else arguments.real
    start, end = (read("linspace", "start and end", x) for x in (start, end))
    if not new.dtype.is_inexact:
        start, end = int(start), int(end)
        for extreme in (start, end):
            arguments.check_fits("linspace", extreme, new.dtype)
    (count,) = arguments.size("linspace", (steps,))
    step = (end - start) / max(count - 1, 1)
    wide = dtypes.promote_types(new.dtype, dtypes.float64)
    values = table._arange(start, step, count, wide, new.device)
    if count > 1:
        values[-1] = end
    return new.finish(values.to(new.dtype))


@declare("function")
def logspace(start: Any, end: Any, steps: int, base: float = 10.0, **options: Any) -> Tensor:
    """`base` to the power of each value of `linspace`."""
    new = Options("logspace", _dtype_between(start, end), **options)
    if _lacks_values(start, end):
        return linspace(start, end, steps, **options)
    if not new.dtype.is_inexact:
        start, end = int(start), int(end)
    wide = dtypes.promote_types(new.dtype, dtypes.float64)
    exponents = linspace(start, end, steps, dtype=wide, device=new.device)
    values = base**exponents
    if steps and not new.dtype.is_inexact and not values.is_meta:
        for extreme in values.aminmax():
            arguments.check_fits("logspace", extreme.item(), new.dtype)
    return new.finish(values.to(new.dtype))


@declare("function")
def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    new = Options("eye", **options)
    result = new.empty(n, n if m is None else m).zero_()
    result.diagonal().fill_(1)
    return new.finish(result)
