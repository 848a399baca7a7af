"""Comparing native kernels with PyTorch in float64, under each write request."""

import numpy as np
import torch
from hypothesis import strategies as st
from native_arrays import THREAD_COUNTS, block, dirty, unblock

thread_counts = st.sampled_from(THREAD_COUNTS)
generators = st.integers(0, 2**16).map(np.random.default_rng)
requests = st.sampled_from(["write", "add", "skip"])


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def leaf(array):
    return None if array is None else torch.tensor(array, dtype=torch.float64, requires_grad=True)


def convolution_passes(leaves, options, draw):
    """Input, weight, bias and a drawn gradient; then the output and the three gradients."""
    leaves = [leaf(array) for array in leaves]
    output = getattr(torch, f"conv{leaves[0].ndim - 2}d")(*leaves, *options)
    grad = torch.tensor(draw(output.shape), dtype=torch.float64)
    tensors = *leaves, grad, output, *torch.autograd.grad(output, leaves, grad)
    return [np.ascontiguousarray(t.detach().float().numpy()) for t in tensors]


def assert_close(actual, expected, tolerance=1e-5):
    """Errors count against the largest finite value, or against 1 if that is larger."""
    expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


class Requested:
    """A kernel's output under one write request."""

    def __init__(self, kind, shape, blocked=False):
        self.channels = shape[1] if blocked else None
        self.before = normal(np.random.default_rng(0), *shape) * (kind == "add")
        self.array = block(self.before) if blocked else self.before.copy()
        if kind != "add":
            self.array = dirty(*self.array.shape)
        self.request = None if kind == "skip" else (self.array, kind == "add")

    def check(self, expected, tolerance=1e-5):
        if self.request is not None:
            actual = self.array if self.channels is None else unblock(self.array, self.channels)
            assert_close(actual, torch.as_tensor(expected) + torch.tensor(self.before), tolerance)
