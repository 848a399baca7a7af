"""Helpers for tests that call the native kernels directly, on NumPy arrays."""

from contextlib import contextmanager

import numpy as np

from minitorch import _native

THREAD_COUNTS = (1, 2, 3, 7, 16)


@contextmanager
def threads(count):
    before = _native.num_threads()
    _native.set_num_threads(count)
    try:
        yield
    finally:
        _native.set_num_threads(before)


@contextmanager
def pairs_of_bfloat16(wanted=True):
    """Pairs take the instruction in the AVX-512 build, and its portable twin in the others."""
    _native.set_multiplies_pairs(wanted)
    try:
        yield
    finally:
        _native.set_multiplies_pairs(False)


def block(plain):
    """(N, C, *spatial) as (N, C / 16, *spatial, 16)."""
    batch, channels, *spatial = plain.shape
    blocks = -(-channels // 16)
    padded = np.zeros((batch, blocks * 16, *spatial), plain.dtype)
    padded[:, :channels] = plain
    return np.moveaxis(padded.reshape(batch, blocks, 16, *spatial), 2, -1).copy()


def unblock(blocked, channels):
    """The inverse of `block`, which insists that the padding lanes are zero."""
    batch, blocks, *spatial, _ = blocked.shape
    padded = np.moveaxis(blocked, -1, 2).reshape(batch, blocks * 16, *spatial)
    assert not padded[:, channels:].any(), "dirty padding lanes"
    return padded[:, :channels]


def mask_of(kept):
    """Booleans (N, C, *spatial) as a bit for each lane of a blocked array."""
    return np.packbits(block(kept), -1, "little").view(np.uint16)[..., 0].copy()


def dirty(*shape):
    """An output buffer as the allocator may hand it out."""
    return np.full(shape, np.nan, np.float32)


def dirty_blocked(batch, channels, *spatial):
    return dirty(batch, -(-channels // 16), *spatial, 16)
