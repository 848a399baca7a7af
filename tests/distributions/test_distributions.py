"""Distributions against PyTorch's: samples, values and gradients."""

import copy
import importlib
import math
import pickle
import pkgutil
from typing import ClassVar

import pytest
import torch
from distributions.families import MAKERS, SHAPES, covariance
from oracle import check, check_raises, make_operands

import minitorch
from minitorch import distributions as D

each_family = pytest.mark.parametrize("name", MAKERS)
# PyTorch approximates the gradients of these samples. test_samplers.py checks ours.
IMPLICIT = {"student", "gamma", "chi2", "fisher", "beta", "dirichlet", "inverse gamma", "wishart"}
# In float64 too, it has float32 constants in these, or a short polynomial for a Bessel function.
ROUGH = {"von mises": 1e-5, "lkj": 1e-6, "multinomial": 1e-6}
ONLY_FLOAT32 = {"generalized pareto"}  # in PyTorch


def ours(name, dtype="float32"):
    return MAKERS[name](D, *make_operands(minitorch, SHAPES, dtype, grad=False))


def known(function):
    try:
        return function()
    except NotImplementedError:
        return None


@pytest.mark.parametrize("name", [name for name in MAKERS if name not in ("lkj", "wishart")])
@pytest.mark.parametrize(("shape", "dtype"), [((), "float32"), ((4, 2), "float64")])
def test_samples_follow_pytorchs_stream(name, shape, dtype):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        is_comparable = p.has_rsample and name not in IMPLICIT
        return p.sample(shape), p.rsample(shape) if is_comparable else None, t.rand(2)

    # Its gamma variates round a third to float32.
    tolerance = 1e-7 if name in IMPLICIT and dtype == "float64" else None
    check(run, *SHAPES, dtype=dtype, tolerance=tolerance)


@each_family
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_densities(name, dtype):
    dtype = "float32" if name in ONLY_FLOAT32 else dtype
    minitorch.manual_seed(0)
    sample = ours(name, dtype).sample((2,)).numpy()

    def run(t, a, b, value):
        return MAKERS[name](t.distributions, a, b).log_prob(value)

    def with_constant(t, a, b):
        return run(t, a, b, t.from_numpy(sample))

    tolerance = ROUGH.get(name) if dtype == "float64" else None
    # No gradient is defined between whole numbers, or across the simplex.
    if ours(name).support.is_discrete or name == "logistic normal":
        check(with_constant, *SHAPES, dtype=dtype, tolerance=tolerance)
    else:
        check(run, *SHAPES, sample, dtype=dtype, tolerance=tolerance)


@each_family
def test_statistics(name):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        moments = [known(lambda m=m: getattr(p, m)) for m in ("mean", "variance", "stddev")]
        finite = [m if m is None or m.isfinite().all() else m.detach() for m in moments]
        mode = None if name == "kumaraswamy" else known(lambda: p.mode.detach())
        flags = p.has_rsample, p.has_enumerate_support, p.support.is_discrete, p.support.event_dim
        values = [known(lambda e=e: p.enumerate_support(e)) for e in (True, False)]
        return known(p.entropy), finite, mode, p.batch_shape, p.event_shape, flags, values

    check(run, *SHAPES, dtype="float64", tolerance=ROUGH.get(name))


@pytest.mark.parametrize("name", ["normal", "categorical logits", "independent", "gamma"])
def test_repr(name):
    check(lambda t, a, b: repr(MAKERS[name](t.distributions, a, b)), *SHAPES)


@pytest.mark.parametrize("name", [name for name in MAKERS if not ours(name).event_shape])
def test_cdf_and_its_inverse(name):
    dtype = "float32" if name in ONLY_FLOAT32 else "float64"
    minitorch.manual_seed(0)
    sample = ours(name, dtype).sample().numpy()

    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        return known(lambda: p.cdf(t.from_numpy(sample))), known(lambda: p.icdf(b.sigmoid()))

    check(run, *SHAPES, dtype=dtype, grad=name not in IMPLICIT)


@each_family
def test_expanded_and_copied_distributions_are_the_same(name):
    minitorch.manual_seed(0)
    p = ours(name)
    batch = (2, *p.batch_shape)
    wider = p.expand(batch)
    sample = wider.sample((3,))
    assert (type(wider), wider.batch_shape) == (type(p), batch)
    assert sample.shape == (3, *batch, *p.event_shape)
    assert not minitorch.equal(sample[:, 0], sample[:, 1])
    for statistic in (known(lambda: wider.mean), known(wider.entropy)):
        assert statistic is None or statistic.shape[: len(batch)] == batch
    for same in (wider, copy.deepcopy(p), pickle.loads(pickle.dumps(wider))):
        minitorch.testing.assert_close(same.log_prob(sample), p.log_prob(sample), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["normal", "cauchy", "beta", "mixture", "von mises", "wishart"])
def test_vmap_draws_for_each_sample_and_scores_it(name):
    minitorch.manual_seed(0)
    a, b = make_operands(minitorch, SHAPES, "float64", grad=False)

    def score(b, value):
        return MAKERS[name](D, a, b).log_prob(value).sum()

    rows, slope = b.expand(2, -1), minitorch.func.grad(score)
    drawn = minitorch.vmap(lambda b: MAKERS[name](D, a, b).sample(), randomness="different")(rows)
    assert not minitorch.equal(*drawn)
    minitorch.testing.assert_close(minitorch.vmap(slope)(rows, drawn)[1], slope(b, drawn[1]))


def test_vmap_validates_every_sample():
    with pytest.raises(ValueError, match="scale must satisfy"):
        minitorch.vmap(lambda scale: D.Normal(0, scale).mean)(minitorch.tensor([1.0, -1.0]))


def test_wishart_draws_again_only_what_is_singular():
    def run(t, a, b):
        p = MAKERS["wishart"](t.distributions, a, b)
        return p.rsample((2,), max_try_correction=0 if t is torch else None)

    check(run, *SHAPES, grad=False)
    minitorch.manual_seed(0)
    p = D.Wishart(2.5, minitorch.eye(3))
    assert not p.support.check(p.rsample((500,), max_try_correction=0)).all()
    assert p.log_prob(p.sample((500,))).shape == (500,)


def test_the_pickles_of_version_0_1_open():
    shapes = {"batch_shape": minitorch.Size([]), "event_shape": minitorch.Size([2])}
    p = object.__new__(D.MultivariateNormal)
    vars(p).update(shapes, loc=minitorch.zeros(2), scale_tril=minitorch.eye(2))
    p = pickle.loads(pickle.dumps(p))
    assert p.log_prob(minitorch.zeros(2)).item() == pytest.approx(-math.log(2 * math.pi))


def test_the_modes_of_kumaraswamy_and_weibull_are_their_peaks():
    grid = minitorch.linspace(1e-4, 1, 10_000)
    for p in (D.Kumaraswamy(2.0, 3.0), D.Weibull(0.5, 3.0), D.Weibull(1.0, 0.5)):
        assert p.mode.item() == pytest.approx(grid[p.log_prob(grid).argmax()].item(), abs=1e-3)


@pytest.mark.parametrize(
    "ask",
    [
        lambda t, d: d.Beta(1.0, 1.0).log_prob(t.tensor([0.0, 1.0])),
        lambda t, d: d.Gamma(1.0, 2.0).log_prob(t.tensor(0.0)),
        lambda t, d: d.Poisson(0.0).log_prob(t.tensor([0.0, 1.0])),
        lambda t, d: d.Geometric(1.0).log_prob(t.tensor([0.0, 1.0])),
        lambda t, d: d.NegativeBinomial(0, 0.5).log_prob(t.tensor([0.0, 1.0])),
        lambda t, d: d.Multinomial(2, logits=t.tensor([0, -t.inf])).log_prob(2 * t.eye(2)),
        lambda t, d: d.HalfNormal(1.0, validate_args=False).log_prob(t.tensor([-1.0, 0.0])),
        lambda t, d: d.GeneralizedPareto(0.0, 2.0, 0.0).log_prob(t.tensor([0.0, 3.0])),
        lambda t, d: d.GeneralizedPareto(0.0, 2.0, t.tensor([-0.5, 0, 0.5])).icdf(t.tensor(1.0)),
        lambda t, d: d.ContinuousBernoulli(t.tensor([0.5, 0.5005, 0.9])).log_prob(t.tensor(1.0)),
    ],
)
def test_edges(ask):
    check(lambda t: ask(t, t.distributions))


def test_continuous_bernoulli_is_smooth_where_its_series_begin():
    edge = math.log(0.501 / 0.499)
    p = D.ContinuousBernoulli(logits=minitorch.tensor([edge - 1e-10, edge + 1e-10], dtype=float))
    x = minitorch.tensor(0.3, dtype=float)
    for inside, outside in (p.mean, p.variance, p.log_prob(x), p.cdf(x), p.icdf(x)):
        assert inside.item() == pytest.approx(outside.item(), abs=1e-9)
    steep = D.ContinuousBernoulli(logits=minitorch.tensor([-1e3, 1e3]))
    assert steep.icdf(x.float()).tolist() == pytest.approx([3.567e-4, 1 - 1.204e-3], rel=1e-3)


@pytest.mark.parametrize(
    "name", ["normal", "bernoulli logits", "exponential", "gamma", "beta", "dirichlet"]
)
def test_natural_parameters_give_the_entropy_and_its_gradient(name):
    def run(t, a, b):
        p = MAKERS[name](t.distributions, a, b)
        return p.entropy() if t is torch else D.ExponentialFamily.entropy(p)

    check(run, *SHAPES, dtype="float64")


def test_a_subclass_written_for_pytorch():
    def run(t, a, b):
        d = t.distributions

        class Shifted(d.Normal):
            arg_constraints: ClassVar = {"shift": d.constraints.dependent}

            def __init__(self, shift, scale):
                self.shift, scale = d.utils.broadcast_all(shift, scale)
                super().__init__(self.shift + 1, scale)

            @d.utils.lazy_property
            def twice(self):
                return 2 * self.shift

            @d.constraints.dependent_property(event_dim=0)
            def support(self):
                return d.constraints.greater_than(self.shift - 99)

            def expand(self, batch_shape, _instance=None):
                new = self._get_checked_instance(Shifted, _instance)
                new.shift = self.shift.expand(batch_shape)
                return super().expand(batch_shape, _instance=new)

        p = Shifted(a, b.exp()).expand((2, 3, 4))
        return p.log_prob(p.rsample()), p.twice, p._batch_shape, Shifted.support.event_dim

    check(run, *SHAPES)


def test_a_subclass_says_what_it_lacks():
    p = type("Bare", (D.Distribution,), {})()
    for ask in (lambda: p.mean, lambda: p.support, lambda: p.expand((2,)), p.sample):
        with pytest.raises(NotImplementedError, match="Bare has no"):
            ask()


def test_matrices_that_part_of_a_batch_shares():
    def run(t, loc, x, value):
        matrices = t.stack([covariance(rows) for rows in x]).unsqueeze(1)
        p = t.distributions.MultivariateNormal(loc, matrices)
        return p.log_prob(value), p.rsample((2,)), p.entropy()

    check(run, (5, 1, 3, 4), (2, 3, 4), (6, 1, 1, 1, 4), dtype="float64")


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
        lambda t, d: d.Independent(d.Bernoulli(t.zeros(2)), 1).enumerate_support(),
        lambda t, d: d.Beta(1, 0),
        lambda t, d: d.Chi2(-1),
        lambda t, d: d.Geometric(0.0),
        lambda t, d: d.NegativeBinomial(3, 1.0),
        lambda t, d: d.Binomial(2.5, 0.5),
        lambda t, d: d.Binomial(2, 0.5).log_prob(t.tensor(3.0)),
        lambda t, d: d.Binomial(t.tensor([2.0, 3.0]), 0.5).enumerate_support(),
        lambda t, d: d.Multinomial(t.tensor(3), t.ones(2)),
        lambda t, d: d.Dirichlet(t.tensor(1.0)),
        lambda t, d: d.Dirichlet(t.ones(3)).log_prob(t.ones(3)),
        lambda t, d: d.Dirichlet(t.ones(3)).log_prob(t.ones(1)),
        lambda t, d: d.OneHotCategorical(t.ones(2)).log_prob(t.ones(2)),
        lambda t, d: d.LogNormal(0, -1),
        lambda t, d: d.Pareto(2, 1).log_prob(t.tensor(1.0)),
        lambda t, d: d.RelaxedBernoulli(t.ones(()), 2.0),
        lambda t, d: d.StudentT(3).cdf(t.ones(1)),
        lambda t, d: d.TransformedDistribution(d.Normal(0, 1), [t.exp]),
        lambda t, d: d.TransformedDistribution(d.Normal(0, 1), d.SoftmaxTransform()),
        lambda t, d: d.MixtureSameFamily(d.Categorical(t.ones(2)), d.Normal(t.ones(3), 1)),
        lambda t, d: d.MixtureSameFamily(d.Bernoulli(0.5), d.Normal(t.ones(2), 1)),
        lambda t, d: d.MultivariateNormal(t.ones(2), t.ones(2, 2).tril()),
        lambda t, d: d.MultivariateNormal(t.ones(2), scale_tril=t.ones(2, 2)),
        lambda t, d: d.LowRankMultivariateNormal(t.ones(2), t.ones(3, 1), t.ones(2)),
        lambda t, d: d.Wishart(t.tensor(1.5), t.eye(3)),
        lambda t, d: d.LKJCholesky(1),
    ],
)
def test_errors(misuse):
    check_raises(lambda t: misuse(t, t.distributions))


def test_validation_can_be_turned_off():
    uniform = minitorch.distributions.Uniform(0, 1, validate_args=False)
    assert uniform.log_prob(minitorch.tensor(2.0)).item() == -minitorch.inf


def test_pytorchs_modules_hold_pytorchs_names():
    for found in pkgutil.iter_modules(torch.distributions.__path__):
        ours = importlib.import_module(f"minitorch.distributions.{found.name}")
        assert ours is getattr(D, found.name)
        assert set(getattr(torch.distributions, found.name).__all__) <= set(dir(ours))
    assert set(torch.distributions.__all__) <= set(D.__all__)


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
