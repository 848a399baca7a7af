"""Distributions against PyTorch's: samples, values and gradients."""

import pytest
from oracle import check, check_raises

import minitorch

MAKERS = {
    "normal": lambda d, a, b: d.Normal(a, b.exp()),
    "normal with a number": lambda d, a, b: d.Normal(a, 0.5),
    "uniform": lambda d, a, b: d.Uniform(a - 9, b + 9),
    "categorical probs": lambda d, a, b: d.Categorical((a * b).abs()),
    "categorical logits": lambda d, a, b: d.Categorical(logits=a + b),
    "categorical vector": lambda d, a, b: d.Categorical(logits=b),
    "bernoulli probs": lambda d, a, b: d.Bernoulli((a * b).sigmoid()),
    "bernoulli logits": lambda d, a, b: d.Bernoulli(logits=a - b),
    "independent": lambda d, a, b: d.Independent(d.Normal(a, b.exp()), 1),
    "independent bits": lambda d, a, b: d.Independent(d.Bernoulli(logits=a), 2),
}
SHAPES = (3, 7), (7,)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("shape", [(), (4, 2)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_samples_and_their_probabilities(name, shape, dtype):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        sample = p.sample(shape)
        return sample, p.log_prob(sample), p.rsample(shape) if p.has_rsample else None, t.rand(2)

    check(run, *SHAPES, dtype=dtype)


@pytest.mark.parametrize("name", MAKERS)
def test_statistics(name):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        shapes = p.batch_shape, p.event_shape
        return p.entropy(), p.mean, p.variance, p.stddev, p.mode.detach(), shapes, repr(p)

    check(run, *SHAPES)


@pytest.mark.parametrize("name", MAKERS)
def test_expand(name):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        p = p.expand((2, *p.batch_shape))
        return p.log_prob(p.sample((3,)))

    check(run, *SHAPES)


@pytest.mark.parametrize(
    ("first", "second"), [*zip(MAKERS, MAKERS, strict=True), ("uniform", "normal")]
)
def test_kl_divergence(first, second):
    def run(t, a, b):
        d = t.distributions
        return d.kl_divergence(MAKERS[first](d, a, b), MAKERS[second](d, a * 0.5 - 1, b * 0.5))

    check(run, *SHAPES)


@pytest.mark.parametrize("name", ["normal", "uniform"])
def test_cdf_and_its_inverse(name):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        return p.cdf(b), p.icdf(b.sigmoid())

    check(run, *SHAPES)


def test_impossible_classes():
    def run(t, a):
        d = t.distributions
        p = d.Categorical(logits=a.masked_fill(t.arange(5) == 1, -t.inf))
        q = d.Categorical(a.abs() * (t.arange(5) != 3))
        return p.entropy(), p.log_prob(p.sample()), d.kl_divergence(p, q).detach()

    check(run, (4, 5))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, d: d.Normal(0, -1),
        lambda t, d: d.Normal(t.nan, 1),
        lambda t, d: d.Normal([0], 1),
        lambda t, d: d.Normal(0, 1).log_prob(0.5),
        lambda t, d: d.Normal(t.zeros(3), 1).log_prob(t.zeros(2)),
        lambda t, d: d.Uniform(1, 1),
        lambda t, d: d.Uniform(0, 1).log_prob(t.tensor(2.0)),
        lambda t, d: d.Bernoulli(1.5),
        lambda t, d: d.Bernoulli(0.5).log_prob(t.tensor(0.5)),
        lambda t, d: d.Bernoulli(0.5).rsample(),
        lambda t, d: d.Categorical(),
        lambda t, d: d.Categorical(t.tensor([2.0, -1.0])),
        lambda t, d: d.Categorical(t.ones(3)).log_prob(t.tensor(3)),
        lambda t, d: d.Independent(d.Normal(0, 1), 1),
        lambda t, d: d.kl_divergence(d.Normal(0, 1), d.Bernoulli(0.5)),
    ],
)
def test_errors(misuse):
    check_raises(lambda t: misuse(t, t.distributions))


def test_validation_can_be_turned_off():
    uniform = minitorch.distributions.Uniform(0, 1, validate_args=False)
    assert uniform.log_prob(minitorch.tensor(2.0)).item() == -minitorch.inf


@pytest.mark.parametrize("name", ["normal", "uniform", "categorical", "bernoulli"])
def test_each_is_in_the_module_of_its_name(name):
    assert hasattr(getattr(minitorch.distributions, name), name.title())


@pytest.mark.parametrize("form", ["covariance_matrix", "precision_matrix", "scale_tril"])
def test_multivariate_normal(form):
    def run(t, loc, x):
        matrix = x @ x.mT + t.eye(4)
        matrix = matrix.tril() if form == "scale_tril" else matrix
        p = t.distributions.MultivariateNormal(loc, **{form: matrix})
        q = t.distributions.MultivariateNormal(x[0], x[1].exp().diag())
        statistics = p.entropy(), p.variance, p.covariance_matrix, p.precision_matrix
        draws = p.rsample(), p.log_prob(p.sample((2,))), p.expand((5, 3)).sample()
        return statistics, draws, t.distributions.kl_divergence(p, q)

    check(run, (3, 4), (4, 4), dtype="float64")


def test_multivariate_normal_refuses_a_bad_covariance():
    check_raises(lambda t, x: t.distributions.MultivariateNormal(x, -t.eye(3)), (3,))
    check_raises(lambda t, x: t.distributions.MultivariateNormal(x), (3,))
