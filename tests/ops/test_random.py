"""A seed gives PyTorch's numbers, and leaves the stream where PyTorch's is."""

import pytest
from oracle import check

DRAWS = {
    "rand": lambda t: (t.rand(3, 7), t.rand(5, dtype=t.float64), t.empty(9).uniform_(-2, 3)),
    "few normals": lambda t: (t.randn(3), t.randn(()), t.randn(5, dtype=t.float64)),
    "many normals": lambda t: (t.randn(16), t.randn(5, 7), t.randn(40, dtype=t.float64)),
    "strided": lambda t: (t.empty(5, 8).T.uniform_(), t.empty(5, 8)[:, ::2].normal_(1, 2)),
    "like": lambda t: (t.rand_like(t.empty(4, 5).T), t.randn_like(t.empty(4, 5))),
    "float16": lambda t: (t.rand(20, dtype=t.float16), t.randn(5, dtype=t.float16)),
    "bfloat16": lambda t: (t.rand(20, dtype=t.bfloat16), t.randn(40, dtype=t.bfloat16)),
    "randint": lambda t: (t.randint(10, (9,)), t.randint(-5, 2**40, (3,)), t.randperm(50)),
    "random_": lambda t: [t.empty(5, dtype=d).random_() for d in (t.int64, t.uint8, t.float32)],
    "randint_like": lambda t: t.randint_like(t.empty(6), 2, 9),
    "exponential": lambda t: t.empty(9, dtype=t.float64).exponential_(2),
    "normal": lambda t: (t.normal(1, 2, (20,)), t.normal(t.arange(3.0), 2), t.normal(t.ones(2))),
    "normal, mixed dtypes": lambda t: t.normal(t.zeros(3), t.ones(3, dtype=t.float64)),
    "normal, each": lambda t: (t.normal(t.rand(4, 1), t.rand(5)), t.normal(3.0, t.rand(5))),
    "bernoulli": lambda t: (t.bernoulli(t.rand(30)), t.rand(4, 5).double().bernoulli()),
    "one sample": lambda t: (t.multinomial(t.rand(6, 9), 1), t.rand(9).multinomial(1, True)),
    "no replacement": lambda t: t.multinomial(t.rand(6, 9), 4),
    "replacement": lambda t: (
        t.multinomial(t.rand(3, 9), 40, True),
        t.rand(5).multinomial(9, True),
    ),
    "zero weights": lambda t: t.multinomial(t.tensor([0, 1, 0, 3.0, 0]), 50, True),
}


@pytest.mark.parametrize("seed", [0, 1234, 2**40 + 7])
@pytest.mark.parametrize("name", DRAWS)
def test_streams(name, seed):
    def function(t):
        t.manual_seed(seed)
        return DRAWS[name](t), t.randint(2**20, (2,)), t.initial_seed()

    check(function, tolerance=1e-6)


def test_a_generator_leaves_the_default_stream_alone():
    def function(t):
        own = {"generator": t.Generator().manual_seed(5)}
        weights = t.rand(9, **own)
        draws = [t.randn(3, **own), t.randperm(5, **own), t.randint(9, (3,), **own)]
        draws += [t.normal(weights, **own), t.bernoulli(weights, **own)]
        return draws, t.multinomial(weights, 3, **own), t.rand(2)

    check(function)


def test_a_saved_state_repeats_the_draws():
    def function(t):
        t.randn(1)
        state, first = t.get_rng_state(), t.randn(3)
        t.set_rng_state(state)
        return first, t.randn(3)

    check(function)


def test_samples_pass_a_zero_gradient_back():
    check(lambda t, x: (t.normal(x, x.abs()), t.bernoulli(x.sigmoid())), (4, 5))


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng(enabled):
    def run(t):
        with t.random.fork_rng(devices=[], enabled=enabled):
            inside = t.rand(3)
        return inside, t.rand(3)

    check(run)
