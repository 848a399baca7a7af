"""Distributions on the GPU: one kernel draws uniform numbers, and a formula shapes them."""

from typing import Any

import numpy as np

from minitorch.core import devices, gpu
from minitorch.core.buffers import FLOAT32
from minitorch.core.generator import Generator, GpuGenerator, gpu_generator, shortest_wait
from minitorch.core.gpu import Array, cupy
from minitorch.core.gpu_storage import new_on_gpu
from minitorch.core.shapes import Order, Shape
from minitorch.core.tensor import Tensor
from minitorch.kernels import bounds
from minitorch.kernels.cuda import copies, elementwise
from minitorch.kernels.cuda.launching import Kernel
from minitorch.kernels.elementwise import Formula
from minitorch.kernels.marks import on_tensors
from minitorch.kernels.strided import vocabulary
from minitorch.rules.pointwise import Typing

FLOAT64, BITS = np.dtype(np.float64), np.dtype(np.uint64)


def kernel(dtype: np.dtype) -> Kernel:
    return Kernel(f"draw_{dtype}", "random.cuh", f"using Launch = Draw<{dtype}>;")


def draw(shape: Shape, dtype: np.dtype, generator: Generator | None, order: Order = None) -> Array:
    generator = generator or gpu_generator
    if not isinstance(generator, GpuGenerator):
        raise RuntimeError(
            f"a tensor on {devices.current_gpu()} needs a cuda generator, but got one for "
            f"{generator.device}. Use Generator('cuda')."
        )
    values = gpu.empty(shape, dtype, order)
    kernel(dtype).launch(values.size, [values.data.ptr, values.size, *generator.next_draw()])
    return values


def _working(self: Array) -> np.dtype:
    return FLOAT64 if self.dtype == FLOAT64 else FLOAT32


def _uniform(self: Array, generator: Generator | None) -> Array:
    return draw(self.shape, _working(self), generator)


def _fill(self: Array, formula: Formula, *operands: Any) -> None:
    elementwise.map(formula, operands, [(self, False)], _working(self))


def _box_muller(u: Any, v: Any, mean: Any, std: Any) -> Any:
    radius, angle = vocabulary.sqrt(-2 * vocabulary.log1p(-u)), 6.283185307179586 * v
    return mean + std * radius * vocabulary.cos(angle)


def _waiting_time(u: Any, rate: Any, shortest: Any) -> Any:
    """Half the smallest step stands in for a draw of 0, since callers divide by the result."""
    wait = -vocabulary.log1p(-vocabulary.where(u > 0, u, 2.0**-54)) / rate
    return vocabulary.maximum(wait, shortest)


_SCALED = Formula(Typing("uniform"), [lambda u, a, b: a + (b - a) * u], None)
_WRAPPED = Formula(Typing("wrap"), [lambda x, a, b: vocabulary.where(x >= b, a, x)], None)
_BOX_MULLER = Formula(Typing("normal"), [_box_muller], None)
_WAITING_TIME = Formula(Typing("exponential"), [_waiting_time], None)
_CHANCE = Formula(
    Typing("bernoulli"), [lambda u, p, prize: vocabulary.where(u < p, prize, 0)], None
)


def uniform_(self: Array, a: float, b: float, generator: Generator | None) -> None:
    _fill(self, _SCALED, _uniform(self, generator), a, b)
    # Rounding may have reached the bound that is left out.
    _fill(self, _WRAPPED, self, a, float(self.dtype.type(b)))


def normal_(self: Array, mean: float, std: float, generator: Generator | None) -> None:
    _fill(self, _BOX_MULLER, _uniform(self, generator), _uniform(self, generator), mean, std)


def exponential_(self: Array, lambd: float, generator: Generator | None) -> None:
    _fill(self, _WAITING_TIME, _uniform(self, generator), lambd, shortest_wait(self.dtype))


def bernoulli_(self: Array, p: Array | float, generator: Generator | None) -> None:
    _fill(self, _CHANCE, _uniform(self, generator), p, 1)


@on_tensors
def bernoulli_each_(self: Tensor, p: Tensor, generator: Generator | None) -> None:
    bounds.require_within(p, 0, 1, "bernoulli_")
    bernoulli_(self._plain_array(), copies.on_gpu(p)._plain_array(), generator)


def random_(self: Array, low: int, high: int, generator: Generator | None) -> None:
    bits = draw(self.shape, BITS, generator)
    if high - low < 2**64:
        bits = bits % np.uint64(high - low) + np.uint64(low % 2**64)
    elementwise.copy(self, bits.view(np.int64))


def randperm(n: int, generator: Generator | None, device: devices.device) -> Array:
    return cupy.argsort(draw((n,), BITS, generator)) if n else gpu.empty((0,), np.dtype(np.int64))


@on_tensors
def dropout_mask(like: Tensor, keep: float) -> Tensor:
    order = like._order()
    mask = new_on_gpu(like._shape, like.dtype.numpy, order)
    _fill(mask._plain_array(), _CHANCE, draw(like._shape, FLOAT32, None, order), keep, 1 / keep)
    return mask
