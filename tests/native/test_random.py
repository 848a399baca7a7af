import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import threads
from native_checks import thread_counts

import minitorch as mt

DTYPES = ("float32", "float64")
sizes = st.integers(0, 40) | st.integers(0, 9000) | st.sampled_from([312, 624, 1248, 2496])
starts = st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 700))


def stream(t, seed, skipped):
    generator = t.Generator().manual_seed(seed)
    t.rand(skipped, generator=generator)
    return generator


def drawn(start, draw):
    """What `draw(library, generator)` gives here and in PyTorch. The streams stay in step."""
    ours, theirs = stream(mt, *start), stream(torch, *start)
    results = draw(mt, ours).numpy(), draw(torch, theirs).numpy()
    assert np.array_equal(mt.rand(5, generator=ours), torch.rand(5, generator=theirs))
    return results


def fill(name, size, dtype, *parameters, step=1):
    def draw(t, generator):
        target = t.zeros(size * step, dtype=getattr(t, dtype))[::step]
        return getattr(target, name)(*parameters, generator=generator)

    return draw


@given(st.integers(0, 2**32 - 1), st.lists(sizes, max_size=4))
def test_words_and_state_match_numpy(isa, seed, counts):
    oracle, generator = np.random.RandomState(seed), mt.Generator().manual_seed(seed)
    for count in counts:
        low_bits = mt.randint(2**27, (count,), generator=generator)
        assert np.array_equal(low_bits, oracle.randint(0, 2**32, count, np.uint32) % 2**27)
        words, position, _ = generator.stream.get()
        assert np.array_equal(words, oracle.get_state()[1]) and position == oracle.get_state()[2]


@pytest.mark.parametrize("dtype", DTYPES)
@given(
    starts, sizes, st.sampled_from([(0, 1), (-0.037, 0.037), (0.1, 7.3), (1e6, 1e6 + 1), (2, 2)])
)
def test_uniform_is_exact(isa, dtype, start, size, bounds):
    assert np.array_equal(*drawn(start, fill("uniform_", size, dtype, *bounds)))


@pytest.mark.parametrize("dtype", DTYPES)
@given(starts, sizes, st.sampled_from([(0, 1), (0.3, 0.7)]), thread_counts)
def test_normal(isa, dtype, start, size, moments, count):
    with threads(count):
        results = drawn(start, fill("normal_", 16 + size, dtype, *moments))
    # In float32 each library has its own logarithm and sine, and values reach 5.
    np.testing.assert_allclose(*results, rtol=0, atol=1e-6 if dtype == "float32" else 0)


@given(starts, sizes, st.sampled_from(["normal_", "exponential_"]), thread_counts)
def test_scattered_targets(isa, start, size, name, count):
    with threads(count):
        results = drawn(start, fill(name, size, "float64", 0.5, step=2))
    np.testing.assert_allclose(*results, rtol=1e-14, atol=1e-14)


@given(starts, sizes, st.floats(0, 1), st.sampled_from([*DTYPES, "bool"]))
def test_bernoulli_compares_uniform_doubles(isa, start, size, p, dtype):
    def draw(t, generator):
        if t is mt:
            return fill("bernoulli_", size, dtype, p)(t, generator)
        return t.rand(size, dtype=t.float64, generator=generator) < p

    assert np.array_equal(*drawn(start, draw))


def test_bernoulli_counts_the_last_bit(isa):
    draws = torch.rand(40, dtype=torch.float64, generator=stream(torch, 1, 3)).numpy()
    for p in [*draws, *np.nextafter(draws, 1)]:
        assert np.array_equal(mt.empty(40).bernoulli_(p, generator=stream(mt, 1, 3)), draws < p)


@given(starts, sizes, st.sampled_from([(0, 7), (-5, 2**28), (-(2**62), 2**62 + 3)]))
def test_integers_and_permutations_are_exact(isa, start, size, bounds):
    assert np.array_equal(*drawn(start, fill("random_", size, "int64", *bounds)))
    assert np.array_equal(*drawn(start, lambda t, g: t.randperm(size, generator=g)))


def test_replayed_calls_follow_their_own_generator():
    generators = [mt.Generator(), mt.Generator()]
    for seed in range(4):
        for offset, generator in enumerate(generators):
            expected = torch.rand(3, generator=stream(torch, seed + offset, 0))
            assert np.array_equal(
                mt.rand(3, generator=generator.manual_seed(seed + offset)), expected
            )


def test_a_bad_probability_leaves_the_target_and_the_stream_alone():
    generator, target = mt.Generator(), mt.zeros(3)
    before = generator.get_state()
    for p in (np.nan, mt.tensor([1.0, 1.0, 1.5])):
        with pytest.raises(RuntimeError, match=r"in \[0, 1\], but got (nan|1\.5)"):
            target.bernoulli_(p, generator=generator)
    assert not target.any() and mt.equal(generator.get_state(), before)
