"""PyTorch's distributions, draw for draw. A tensor is filled in the order of its memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minitorch import _native
from minitorch.core import buffers, devices
from minitorch.core.buffers import FLOAT32
from minitorch.core.generator import Generator, default_generator
from minitorch.core.tensor import Tensor, from_array
from minitorch.kernels import copying
from minitorch.kernels.marks import on_tensors

FLOAT64 = np.dtype(np.float64)
# Fewer normal numbers than this are drawn one by one, and more in blocks.
NORMAL_BLOCK = 16
# Integers from a range this wide take two words each.
WIDE_RANGE = 2**28


@contextmanager
def _stream(generator: Generator | None) -> Iterator[Generator]:
    generator = generator or default_generator
    if generator.device is not devices.cpu:
        raise RuntimeError(
            f"a cpu tensor needs a cpu generator, but got one for {generator.device}"
        )
    with generator.lock:
        yield generator


def _in_memory_order(array: np.ndarray) -> np.ndarray:
    if array.flags.c_contiguous:
        return array
    return array.transpose(sorted(range(array.ndim), key=lambda dim: -array.strides[dim]))


@contextmanager
def _filling(array: np.ndarray, dtype: np.dtype) -> Iterator[np.ndarray]:
    """A flat array of `dtype` whose values end up in `array`."""
    ordered = _in_memory_order(array)
    if ordered.flags.c_contiguous and ordered.dtype == dtype:
        yield ordered.reshape(-1)
    else:
        flat = buffers.empty((array.size,), dtype)
        yield flat
        copying.copy_array(ordered, flat.reshape(ordered.shape))


def _uniform(count: int, dtype: np.dtype, stream: Generator) -> np.ndarray:
    values = buffers.empty((count,), dtype)
    _native.random.uniform(stream.state, values, 0.0, 1.0)
    return values


def uniform_(self: np.ndarray, a: float, b: float, generator: Generator | None) -> None:
    dtype = FLOAT64 if self.dtype == FLOAT64 else FLOAT32
    with _stream(generator) as stream, _filling(self, dtype) as flat:
        _native.random.uniform(stream.state, flat, a, b)
    if self.itemsize == 2:  # rounding may have reached the bound that is left out
        self[self == self.dtype.type(b)] = a


def normal_(self: np.ndarray, mean: float, std: float, generator: Generator | None) -> None:
    in_blocks = self.size >= NORMAL_BLOCK and self.flags.c_contiguous
    dtype = FLOAT32 if in_blocks and self.dtype != FLOAT64 else FLOAT64
    with _stream(generator) as stream, _filling(self, dtype) as flat:
        partial = self.size % NORMAL_BLOCK
        if not in_blocks:
            flat[...] = _normals_in_pairs(self.size, stream) * std + mean
        elif partial and self.itemsize == 2:  # these draw nothing for the block that they redo
            _native.random.normal(stream.state, flat[:-partial], mean, std)
            _native.random.normal(stream.state, flat[-NORMAL_BLOCK:], mean, std)
        else:
            _native.random.normal(stream.state, flat, mean, std)


def _normals_in_pairs(count: int, stream: Generator) -> np.ndarray:
    """Box-Muller makes two at a time, and the generator keeps the one left over."""
    spare = [] if math.isnan(stream.spare_normal) else [stream.spare_normal]
    pairs = max(count - len(spare) + 1, 0) // 2
    turn, height = _uniform(2 * pairs, FLOAT64, stream).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log1p(-height)), 2 * np.pi * turn
    values = np.append(spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1))
    stream.spare_normal = float(values[count]) if len(values) > count else math.nan
    return values[:count]


def shortest_wait(dtype: np.dtype) -> float:
    """Callers divide by an exponential number, so it must not round to zero, as float16's would."""
    return 2.0**-24 if dtype == np.float16 else 0.0


def exponential_(self: np.ndarray, lambd: float, generator: Generator | None) -> None:
    dtype = FLOAT64 if self.dtype == FLOAT64 else FLOAT32
    with _stream(generator) as stream, _filling(self, dtype) as flat:
        waits = -np.log1p(-_uniform(self.size, FLOAT64, stream)) / lambd
        flat[...] = np.maximum(waits, shortest_wait(self.dtype), out=waits)


def bernoulli_(self: np.ndarray, p: float, generator: Generator | None) -> None:
    with _stream(generator) as stream, _filling(self, FLOAT32) as flat:
        _native.random.bernoulli(stream.state, flat, p, 1.0)


def bernoulli_each_(self: np.ndarray, p: np.ndarray, generator: Generator | None) -> None:
    draws = np.empty_like(self, p.dtype)
    with _stream(generator) as stream, _filling(draws, p.dtype) as flat:
        _native.random.uniform(stream.state, flat, 0.0, 1.0)
    self[...] = draws < p


def random_(self: np.ndarray, low: int, high: int, generator: Generator | None) -> None:
    words = buffers.empty(
        (self.size * (2 if high - low >= WIDE_RANGE else 1),), np.dtype(np.uint32)
    )
    with _stream(generator) as stream:
        _native.random.words(stream.state, words)
    draws: np.ndarray = words.astype(np.uint64)
    if high - low >= WIDE_RANGE:
        draws = draws[0::2] << 32 | draws[1::2]
    if high - low < 2**64:
        draws = draws % np.uint64(high - low) + np.uint64(low % 2**64)
    with _filling(self, np.dtype(np.int64)) as flat:
        flat[...] = draws.view(np.int64)


def randperm(n: int, generator: Generator | None, device: devices.device) -> np.ndarray:
    order = buffers.empty((n,), np.dtype(np.int64))
    with _stream(generator) as stream:
        _native.random.permutation(stream.state, order)
    return order


@on_tensors
def dropout_mask(like: Tensor, keep: float) -> Tensor:
    mask = buffers.empty(like._shape, like.dtype.numpy, like._order())
    is_float32 = mask.dtype == FLOAT32
    with _stream(None) as stream, _filling(mask, FLOAT32) as flat:
        _native.random.bernoulli(
            stream.state, flat, keep, 1 / np.float32(keep) if is_float32 else 1
        )
    if not is_float32:
        mask[...] = mask.astype(FLOAT64) / keep
    return from_array(mask)
