"""KL divergences: against PyTorch's, and against the mean of log(p / q) over samples."""

import itertools

import pytest
import torch
from distributions.families import MAKERS, SHAPES
from oracle import check, check_raises, make_operands

import minitorch
from minitorch import distributions as D

NUMBERS = {
    name: MAKERS[name]
    for name in ("normal", "laplace", "gumbel", "exponential", "gamma", "pareto", "beta", "uniform")
} | {
    "continuous bernoulli": MAKERS["continuous bernoulli"],
    "narrow uniform": lambda d, a, b: d.Uniform(a.sigmoid() / 2, 0.5 + b.sigmoid() / 2),
    "high uniform": lambda d, a, b: d.Uniform(a + 9, b + 19),
}
ALL = MAKERS | NUMBERS
OTHERS = [
    ("multivariate normal", "low rank"), ("low rank", "multivariate normal"), ("chi2", "gamma"),
    ("bernoulli logits", "poisson"), ("poisson", "binomial"), ("poisson", "bernoulli probs"),
]  # fmt: skip
PAIRS = sorted({*zip(ALL, ALL, strict=True), *itertools.product(NUMBERS, NUMBERS), *OTHERS})


def pair(t, first, second, a, b):
    return ALL[first](t.distributions, a, b), ALL[second](t.distributions, a * 0.5 - 1, b * 0.5 - 1)


def has_formula(t, first, second):
    try:
        t.distributions.kl_divergence(*pair(t, first, second, *make_operands(t, SHAPES)))
    except NotImplementedError:
        return False
    return True


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_against_pytorch_or_samples(first, second):
    # PyTorch's divergence of Wishart distributions disagrees with its own samples.
    if has_formula(torch, first, second) and first != "wishart":

        def run(t, a, b):
            found = t.distributions.kl_divergence(*pair(t, first, second, a, b))
            return found if found.isfinite().all() else found.detach()

        check(run, *SHAPES, dtype="float64", tolerance=1e-8)  # PyTorch's trigamma has nine digits
    elif has_formula(minitorch, first, second):
        p, q = pair(minitorch, first, second, *make_operands(minitorch, SHAPES, "float64", False))
        found = D.kl_divergence(p, q)
        minitorch.manual_seed(0)
        x = p.sample((4000,))
        if found.isinf().all():
            assert not q.support.check(x).all() or not p.variance.isfinite().all()
        else:
            ratios = p.log_prob(x) - q.log_prob(x)
            assert ((found - ratios.mean(0)).abs() < 5 * ratios.std(0) / 4000**0.5).all()
    else:
        with pytest.raises(NotImplementedError, match="register_kl"):
            D.kl_divergence(*pair(minitorch, first, second, *make_operands(minitorch, SHAPES)))


def test_the_gradient_of_an_exponential_familys_divergence():
    def divergence(a, b):
        return D.kl_divergence(*pair(minitorch, "wishart", "wishart", a, b))

    assert minitorch.autograd.gradcheck(divergence, make_operands(minitorch, SHAPES, "float64"))


@pytest.mark.parametrize("name", ["normal", "gamma", "beta", "dirichlet", "poisson", "geometric"])
def test_a_distribution_does_not_diverge_from_itself(name):
    p = MAKERS[name](D, *make_operands(minitorch, SHAPES))
    assert not D.kl_divergence(p, p).any()


def test_the_closest_registered_pair_wins():
    class Mine(D.Normal):
        pass

    D.register_kl(D.Normal, Mine)(lambda p, q: "mine")
    assert D.kl_divergence(Mine(0, 1), Mine(0, 1)) == "mine"
    assert D.kl_divergence(Mine(0, 1), D.Normal(0, 1)) == 0


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, d: (d.Binomial(2, 0.5), d.Binomial(3, 0.5)),
        lambda t, d: (d.LogNormal(0, 1), d.HalfNormal(1)),
        lambda t, d: (d.Exponential(1), d.Poisson(1)),
        lambda t, d: (d.MultivariateNormal(t.ones(n), t.eye(n)) for n in (2, 3)),
    ],
)
def test_errors(misuse):
    check_raises(lambda t: t.distributions.kl_divergence(*misuse(t, t.distributions)))
