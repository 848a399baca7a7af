"""Fourier transforms, by SciPy. Its workers would fight our pool, so the pool runs the pieces."""

import atexit
import contextlib
import functools
import os
import threading
from typing import Any

from minitorch import _native
from minitorch.core import blas, buffers
from minitorch.core.buffers import AllocationError
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels.marks import on_tensors
from minitorch.rules import fourier as rules

_LEAST_PIECE = 2**15  # elements: fewer take less time than another thread's turn with the GIL

# A daemon thread that returns from SciPy while Python ends aborts the process. So the end waits
# for the one that is in a transform, and lets no other begin one.
_running = threading.RLock()
atexit.register(_running.acquire)
os.register_at_fork(
    before=_running.acquire, after_in_parent=_running.release, after_in_child=_running.release
)


def _transformed(
    name: str, self: Tensor, result: Spec, dims: Shape, power: float, **options: Any
) -> Tensor:
    """Blocked data stays blocked, for the convolution that may read it next."""
    divided, undivided = ("backward", "forward") if name[0] == "i" else ("forward", "backward")
    norm = {0: undivided, 0.5: "ortho", 1: divided}[power]
    transform = functools.partial(getattr(blas.scipy("fft"), name), axes=dims, norm=norm, **options)
    values = self._plain_values()
    wanted = min(_native.num_threads(), values.size // _LEAST_PIECE)
    counts = [1 if dim in dims else min(size, wanted) for dim, size in enumerate(values.shape)]
    count = max(counts)
    turn = _running if threading.current_thread().daemon else contextlib.nullcontext()
    try:
        if count < 2:
            with turn:
                return from_array(transform(values))
        along, output = counts.index(count), buffers.empty(result.shape, result.dtype.numpy)

        def transform_piece(piece: int) -> None:
            begin, end = (values.shape[along] * i // count for i in (piece, piece + 1))
            where = (slice(None),) * along + (slice(begin, end),)
            output[where] = transform(values[where])

        with turn:
            _native.share_out(count, transform_piece)
    except MemoryError as error:
        raise AllocationError.of(error) from None
    return from_array(output)


@on_tensors
def whole(self: Tensor, dims: Shape, inverse: bool, power: float) -> Tensor:
    result = rules.whole(self._spec, dims, inverse, power)
    return _transformed("ifftn" if inverse else "fftn", self, result, dims, power)


@on_tensors
def to_half(self: Tensor, dims: Shape, power: float) -> Tensor:
    return _transformed("rfftn", self, rules.to_half(self._spec, dims, power), dims, power)


@on_tensors
def from_half(self: Tensor, dims: Shape, size: int, power: float) -> Tensor:
    result = rules.from_half(self._spec, dims, size, power)
    return _transformed("irfftn", self, result, dims, power, s=[result.shape[d] for d in dims])
