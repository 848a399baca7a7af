"""Rounding must not let a sampler leave its support, or change its odds."""

import pytest

import minitorch
from minitorch.nn import functional as F

pytestmark = pytest.mark.parametrize("dtype", [minitorch.float16, minitorch.bfloat16])


@pytest.fixture(autouse=True)
def seeded():
    minitorch.manual_seed(0)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_prefers_the_least_weight_to_none(dtype, replacement):
    weights = minitorch.zeros(200, 50, dtype=dtype)
    weights[:, 7], weights[:, 9] = 2.0**-24, 2.0**-24
    assert weights.multinomial(2, replacement).unique().tolist() == [7, 9]


def test_multinomial_is_fair_among_large_weights(dtype):
    drawn = minitorch.full((4000, 4), 60_000, dtype=dtype).multinomial(1)
    assert drawn.flatten().bincount().tolist() == pytest.approx([1000] * 4, rel=0.1)


def test_multinomial_reaches_small_weights_after_a_large_one(dtype):
    weights = minitorch.full((2**20,), 2.0**-24, dtype=dtype)
    weights[0] = 1
    share = (weights.multinomial(4000, replacement=True) > 0).float().mean()
    assert share.item() == pytest.approx(1 / 17, rel=0.2)


def test_exponential_numbers_are_positive(dtype):
    assert minitorch.empty(10_000, dtype=dtype).exponential_(1e5).min() > 0


def test_gumbel_softmax_never_picks_a_masked_class(dtype):
    logits = minitorch.tensor([-minitorch.inf, 0, 0], dtype=dtype).expand(5000, 3)
    assert not F.gumbel_softmax(logits, hard=True)[:, 0].any()


def test_bernoulli_keeps_small_odds(dtype):
    hits = minitorch.tensor([0, 1e-3, 1], dtype=dtype).expand(100_000, 3).bernoulli()
    assert hits.float().sum(0).tolist() == [0, pytest.approx(100, rel=0.3), 100_000]


def test_draws_stay_below_their_upper_bound(dtype):
    low, high = minitorch.tensor([1.0, 2.0], dtype=dtype)
    assert minitorch.distributions.Uniform(low, high).sample((20_000,)).max() < 2
    assert minitorch.empty(20_000, dtype=dtype).uniform_(1, 2).max() < 2
    whole = minitorch.empty(20_000, dtype=dtype).random_(4097, 8192).double()
    assert whole.min() >= 4097 and whole.max() < 8192


def test_a_range_beyond_the_dtype_is_refused(dtype):
    with pytest.raises(RuntimeError, match="finite in"):
        minitorch.empty(3, dtype=dtype).uniform_(0, 2 * minitorch.finfo(dtype).max)
    with pytest.raises(RuntimeError, match="range of values"):
        minitorch.empty(3, dtype=dtype).random_(4097, 4099)
