"""Fourier transforms, by SciPy. Its workers sleep between calls, and are as many as our threads."""

from typing import Any

from minitorch.core import blas, runtime
from minitorch.core.buffers import AllocationError
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.marks import on_tensors

# Below this many elements, waking a second thread takes longer than its share of the work.
_SMALLEST_SHARED = 2**15


def _transformed(name: str, self: Tensor, dims: Shape, power: float, **options: Any) -> Tensor:
    """Blocked data stays blocked, for the convolution that may read it next."""
    divided, undivided = ("backward", "forward") if name[0] == "i" else ("forward", "backward")
    norm = {0: undivided, 0.5: "ortho", 1: divided}[power]
    workers = runtime.get_num_threads() if self.numel() >= _SMALLEST_SHARED else 1
    transform = getattr(blas.scipy("fft"), name)
    try:
        values = transform(self._plain_values(), axes=dims, norm=norm, workers=workers, **options)
    except MemoryError as error:
        raise AllocationError.of(error) from None
    return from_array(values)


@on_tensors
def whole(self: Tensor, dims: Shape, inverse: bool, power: float) -> Tensor:
    return _transformed("ifftn" if inverse else "fftn", self, dims, power)


@on_tensors
def to_half(self: Tensor, dims: Shape, power: float) -> Tensor:
    return _transformed("rfftn", self, dims, power)


@on_tensors
def from_half(self: Tensor, dims: Shape, size: int, power: float) -> Tensor:
    sizes = [*[self._shape[dim] for dim in dims[:-1]], size]
    return _transformed("irfftn", self, dims, power, s=sizes)
