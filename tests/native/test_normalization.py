import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty, dirty_blocked, mask_of, threads, unblock
from native_checks import Requested, assert_close, generators, leaf, normal, requests, thread_counts
from native_steps import run_step

EPS, MOMENTUM = 1e-3, 0.3
sizes = st.sampled_from([(5,), (700,), (4, 4), (19, 23), (3, 5, 7)])
kinds = st.tuples(requests, requests, requests)


class Case:
    """An input, a weight and a bias for both libraries, and a request for each gradient."""

    def __init__(self, rng, shape, affine, kinds):
        self.rng = rng
        self.x, self.grad = 2 * normal(rng, *shape) + 1, normal(rng, *shape)
        self.weight, self.bias = normal(rng, 2, shape[1]) if affine else (None, None)
        neutral = np.ones(shape[1]), np.zeros(shape[1])
        self.leaves = [leaf(self.x), *map(leaf, (self.weight, self.bias) if affine else neutral)]
        self.grads = [
            Requested(kind, tensor.shape, blocked=tensor.ndim > 2)
            for kind, tensor in zip(kinds, self.leaves, strict=True)
        ]
        self.requests = [grad.request for grad in self.grads]

    def forward(self, x, groups, output, saved, running=(None, None), training=True):
        operands = x, self.x.shape[1], groups, self.weight, self.bias, output, *saved
        run_step("normalize_blocks", *operands, EPS, *running, MOMENTUM, training)

    def backward(self, x, groups, saved, sums=None, training=True):
        operands = block(self.grad), x, self.x.shape[1], groups, self.weight, *saved
        run_step("normalize_blocks_backward", *operands, self.requests, sums, training)

    def check(self, actual, expected):
        assert_close(actual, expected)
        expected.backward(torch.tensor(self.grad))
        for grad, tensor in zip(self.grads, self.leaves, strict=True):
            # A parameter's gradient sums thousands of terms, which may nearly cancel.
            grad.check(tensor.grad, 1e-5 if tensor.ndim > 1 else 5e-5)


def check_batch_norm(case, rng, training):
    channels = case.x.shape[1]
    running = [normal(rng, channels), rng.uniform(0.5, 2, channels).astype(np.float32)]
    expected_running = [torch.tensor(array, dtype=torch.float64) for array in running]
    reference, *parameters = case.leaves
    expected = F.batch_norm(reference, *expected_running, *parameters, training, MOMENTUM, EPS)
    x, saved = block(case.x), dirty(2, channels)
    scalings = dirty(x.shape[1], 3, 16)
    case.forward(x, 0, scalings, saved, running, training)
    mean, slope, offset = np.moveaxis(scalings, 1, 0).reshape(3, -1, *[1] * (x.ndim - 3), 16)
    y = (x - mean) * slope + offset
    groups, stretches = math.gcd(len(x), rng.choice([1, 3, len(x)])), 1
    if groups == len(x):
        stretches = math.gcd(math.prod(x.shape[2:-1]), 10)
    sums = np.full((groups * bool(x.size), x.shape[1], stretches, 2, 16), np.nan)
    if x.size:
        run_step("gradient_sums", sums, block(case.grad), x, saved[0])
    case.backward(x, 0, saved, sums, training)
    case.check(unblock(y, channels), expected)
    assert_close(np.stack(running), torch.stack(expected_running))


@pytest.mark.parametrize("training", [True, False])
@given(
    st.integers(0, 6), st.integers(1, 50), sizes, st.booleans(), kinds, generators, thread_counts
)
def test_batch_norm(isa, training, batch, channels, spatial, affine, kinds, rng, count):
    with threads(count):
        check_batch_norm(Case(rng, (batch, channels, *spatial), affine, kinds), rng, training)


@pytest.mark.parametrize("shape", [(300, 20, 1), (9, 70, 40, 40)], ids=["one pixel", "many waves"])
def test_batch_norm_at_the_extremes(isa, shape):
    rng = np.random.default_rng(0)
    with threads(2):
        check_batch_norm(Case(rng, shape, True, ["write"] * 3), rng, True)


def check_group_norm(case, groups):
    batch, channels = case.x.shape[:2]
    x, y, saved = block(case.x), dirty_blocked(*case.x.shape), dirty(2, batch, groups)
    case.forward(x, groups, y, saved)
    case.backward(x, groups, saved)
    case.check(unblock(y, channels), F.group_norm(case.leaves[0], groups, *case.leaves[1:], EPS))


@given(
    st.integers(0, 4),
    st.integers(1, 5),
    st.sampled_from([1, 2, 7, 16, 21]),
    sizes,
    st.booleans(),
    kinds,
    generators,
    thread_counts,
)
def test_group_norm(isa, batch, groups, group_size, spatial, affine, kinds, rng, count):
    with threads(count):
        check_group_norm(Case(rng, (batch, groups * group_size, *spatial), affine, kinds), groups)


def test_group_norm_in_many_waves(isa):
    with threads(2):
        check_group_norm(Case(np.random.default_rng(0), (9, 70, 40, 40), True, ["add"] * 3), 7)


@pytest.mark.parametrize("norm", ["batch", "group"])
def test_statistics_when_the_mean_dwarfs_the_spread(isa, norm):
    values = 10_000 + normal(np.random.default_rng(0), 1, 1, 100_000)
    values[0, 0, 0] += 50
    x, (mean, invstd) = block(values), dirty(2, 1)
    results = (
        (dirty(1, 3, 16), mean, invstd) if norm == "batch" else (x.copy(), mean[None], invstd[None])
    )
    run_step(
        "normalize_blocks", x, 1, int(norm == "group"), None, None, *results, 0, None, None, 0, True
    )
    assert mean[0] == pytest.approx(values.mean(dtype=np.float64), rel=1e-7)
    assert invstd[0] == pytest.approx(1 / values.std(dtype=np.float64), rel=1e-5)


@given(st.integers(0, 4), st.integers(1, 50), sizes, generators, thread_counts)
def test_spatial_sum(isa, batch, channels, spatial, rng, count):
    x, sums = normal(rng, batch, channels, *spatial), Requested("write", (batch, channels))
    with threads(count):
        run_step("spatial_sum", channels, sums.array, block(x))
    sums.check(x.sum(tuple(range(2, x.ndim)), np.float64))


@given(st.integers(0, 4), st.integers(1, 50), sizes, st.booleans(), generators, thread_counts)
def test_signs(isa, batch, channels, spatial, add, rng, count):
    x, grad, before = normal(rng, 3, batch, channels, *spatial)
    signs, result = np.empty(block(x).shape[:-1], np.int16), block(before)
    with threads(count):
        run_step("find_positive", signs, block(x))
        run_step("where_positive", add, result, signs, block(np.where(x > 0, grad, np.nan)))
    assert np.array_equal(signs.view(np.uint16), mask_of(x > 0))
    assert np.array_equal(unblock(result, channels), np.where(x > 0, grad, 0) + add * before)


def test_impossible_problems_are_refused():
    case = Case(np.random.default_rng(0), (2, 6, 4), False, ["skip"] * 3)
    x, saved = block(case.x), dirty(2, 6)
    with pytest.raises(ValueError, match="evaluation has running statistics"):
        case.forward(x, 0, dirty(1, 3, 16), saved, training=False)
    with pytest.raises(ValueError, match="shapes fit"):
        case.backward(x, 0, saved, np.ones((1,) * 5))
    with pytest.raises(ValueError, match="groups divide"):
        case.forward(x, 4, x, dirty(2, 2, 4))
