import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import dirty, threads
from native_checks import thread_counts

from minitorch._native import random

DTYPES = {np.float32: torch.float32, np.float64: torch.float64}
sizes = st.integers(0, 40) | st.integers(0, 9000) | st.sampled_from([312, 624, 1248, 2496])
starts = st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 700))


def state_of(generator):
    _, words, position, *_ = generator.get_state()
    return np.append(words, position).astype(np.uint32)


def twin_streams(seed, skipped):
    state, oracle = state_of(np.random.RandomState(seed)), torch.Generator().manual_seed(seed)
    random.words(state, np.empty(skipped, np.uint32))
    torch.rand(skipped, generator=oracle)
    return state, oracle


def assert_in_step(state, oracle):
    following = dirty(5)
    random.uniform(state, following, 0, 1)
    assert np.array_equal(following, torch.rand(5, generator=oracle))


@given(st.integers(0, 2**32 - 1), st.lists(sizes, max_size=4))
def test_words_and_state_match_numpy(isa, seed, counts):
    oracle = np.random.RandomState(seed)
    state = state_of(oracle)
    for count in counts:
        out = np.empty(count, np.uint32)
        random.words(state, out)
        assert np.array_equal(out, oracle.randint(0, 2**32, count, np.uint32))
        assert np.array_equal(state, state_of(oracle))


@pytest.mark.parametrize("dtype", DTYPES)
@given(
    starts, sizes, st.sampled_from([(0, 1), (-0.037, 0.037), (0.1, 7.3), (1e6, 1e6 + 1), (2, 2)])
)
def test_uniform_is_exact(isa, dtype, start, size, bounds):
    (state, oracle), out = twin_streams(*start), np.empty(size, dtype)
    random.uniform(state, out, *bounds)
    expected = torch.empty(size, dtype=DTYPES[dtype]).uniform_(*bounds, generator=oracle)
    assert np.array_equal(out, expected)
    assert_in_step(state, oracle)


@pytest.mark.parametrize("dtype", DTYPES)
@given(starts, sizes, st.sampled_from([(0, 1), (0.3, 0.7)]), thread_counts)
def test_normal(isa, dtype, start, size, moments, count):
    (state, oracle), out = twin_streams(*start), np.empty(16 + size, dtype)
    with threads(count):
        random.normal(state, out, *moments)
    expected = torch.empty(out.size, dtype=DTYPES[dtype]).normal_(*moments, generator=oracle)
    # In float32 each library has its own logarithm and sine, and values reach 5.
    np.testing.assert_allclose(out, expected, rtol=0, atol=1e-6 if dtype is np.float32 else 0)
    assert_in_step(state, oracle)


@given(starts, sizes, st.floats(0, 1))
def test_bernoulli_compares_uniform_doubles(isa, start, size, p):
    (state, oracle), out = twin_streams(*start), dirty(size)
    random.bernoulli(state, out, p, 2.5)
    assert np.array_equal(out, 2.5 * (torch.rand(size, dtype=torch.float64, generator=oracle) < p))
    assert_in_step(state, oracle)


def test_bernoulli_counts_the_last_bit(isa):
    draws = torch.rand(40, dtype=torch.float64, generator=twin_streams(1, 3)[1]).numpy()
    for p in [*draws, *np.nextafter(draws, 1)]:
        out = dirty(40)
        random.bernoulli(twin_streams(1, 3)[0], out, p, 1)
        assert np.array_equal(out, draws < p)


@given(starts, sizes)
def test_permutation_is_exact(isa, start, size):
    (state, oracle), out = twin_streams(*start), np.empty(size, np.int64)
    random.permutation(state, out)
    assert np.array_equal(out, torch.randperm(size, generator=oracle))
    assert_in_step(state, oracle)


def test_bad_arguments_leave_the_state_alone():
    state = state_of(np.random.RandomState(0))
    with pytest.raises(ValueError, match="16 or more"):
        random.normal(state, dirty(15), 0, 1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        random.bernoulli(state, dirty(4), np.nan, 1)
    with pytest.raises(ValueError, match="at most 624"):
        random.uniform(np.full(625, 625, np.uint32), dirty(4), 0, 1)
    assert np.array_equal(state, state_of(np.random.RandomState(0)))
