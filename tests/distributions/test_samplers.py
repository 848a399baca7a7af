"""The samplers: their streams, their statistics, and those of their gradients."""

import math

import numpy as np
import pytest
from oracle import check, check_raises
from scipy import special, stats

import minitorch
from minitorch import distributions as D

COUNT = 20_000
SAMPLERS = {
    "poisson": lambda t, x, **g: t.poisson(x * 9, **g),
    "binomial": lambda t, x, **g: t.binomial((x * 30).floor(), x.sin().abs(), **g),
    "gamma": lambda t, x, **g: t._standard_gamma(x, **g),
    "dirichlet": lambda t, x, **g: t._sample_dirichlet(x, **g),
    "cauchy_": lambda t, x, **g: x.clone().cauchy_(1, 2, **g),
    "geometric_": lambda t, x, **g: x.long().geometric_(0.2, **g),
    "log_normal_": lambda t, x, **g: x.clone().log_normal_(0.5, 0.3, **g),
}
each_sampler = pytest.mark.parametrize("name", SAMPLERS)


@pytest.fixture(autouse=True)
def seeded():
    minitorch.manual_seed(0)


def many(value):
    return minitorch.full((COUNT,), value, dtype=minitorch.float64)


@each_sampler
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_pytorchs_stream(name, dtype):
    def run(t, x):
        draw, own = SAMPLERS[name], t.Generator().manual_seed(3)
        x = x.exp()
        return draw(t, x), draw(t, x.t()), draw(t, x[:0]), draw(t, x, generator=own), t.randn(3)

    # PyTorch's gamma variates round a third to float32.
    check(run, (41, 7), dtype=dtype, grad=False, tolerance=1e-7 if dtype == "float64" else None)


@each_sampler
def test_each_call_draws_anew_and_a_restored_state_repeats(name):
    x, state = minitorch.ones(50), minitorch.get_rng_state()
    drawn = [SAMPLERS[name](minitorch, x).tolist() for _ in range(4)]
    assert len(set(map(tuple, drawn))) == 4
    minitorch.set_rng_state(state)
    assert SAMPLERS[name](minitorch, x).tolist() == drawn[0]


@each_sampler
def test_the_meta_device_draws_nothing(name):
    state = minitorch.get_rng_state()
    drawn = SAMPLERS[name](minitorch, minitorch.ones(3, 2, device="meta"))
    assert (drawn.shape, drawn.is_meta) == ((3, 2), True)
    assert minitorch.equal(state, minitorch.get_rng_state())


@pytest.mark.parametrize(
    ("draw", "reference"),
    [
        *[(lambda r=r: minitorch.poisson(many(r)), stats.poisson(r)) for r in (0.1, 9.9, 10, 1e6)],
        *[
            (lambda n=n, p=p: minitorch.binomial(many(n), many(p)), stats.binom(n, p))
            for n, p in [(1, 0.3), (30, 0.9), (20, 0.5), (1e9, 1e-9), (1e9, 0.7)]
        ],
        (lambda: many(0).geometric_(0.1), stats.geom(0.1)),
        (lambda: minitorch.poisson(many(1e18)), stats.norm(1e18, 1e9)),
        *[(lambda a=a: minitorch._standard_gamma(many(a)), stats.gamma(a)) for a in (0.05, 1, 1e5)],
        (lambda: D.Beta(many(0.3), 2).sample(), stats.beta(0.3, 2)),
        (lambda: D.VonMises(many(0), 1e-9).sample(), stats.uniform(-math.pi, 2 * math.pi)),
        (lambda: D.VonMises(many(0), 1e6).sample(), stats.norm(0, 1e-3)),
    ],
)
def test_samples_have_their_distribution(draw, reference):
    values, counts = np.unique(draw().numpy(), return_counts=True)
    assert np.abs(counts.cumsum() / COUNT - reference.cdf(values)).max() < 2 / math.sqrt(COUNT)


def test_tiny_concentrations_give_corners():
    shares = D.Dirichlet(minitorch.tensor([1e-5, 3e-5])).sample((COUNT,))
    assert (shares.amax(-1) > 0.99).float().mean() > 0.999
    assert shares[:, 0].mean().item() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("concentration", [0.5, 3.0])
def test_each_correlation_of_lkj_has_the_same_beta_distribution(concentration):
    factors = D.LKJCholesky(4, concentration).sample((COUNT // 4,))
    reference = stats.beta(concentration + 1, concentration + 1, -1, 2)
    for correlations in D.utils.tril_matrix_to_vec(factors @ factors.mT, -1).t():
        assert stats.kstest(correlations.numpy(), reference.cdf).pvalue > 1e-3


@pytest.mark.parametrize("alpha", [0.02, 0.7, 1.0, 30.0, 1e4])
def test_a_gamma_sample_moves_as_its_quantile_does(alpha):
    shapes = many(alpha)[:300].requires_grad_()
    x = minitorch._standard_gamma(shapes)
    (slopes,) = minitorch.autograd.grad(x.log().sum(), shapes)
    quantiles, step = special.gammainc(alpha, x.detach().numpy()), alpha * 1e-5
    ahead, behind = (np.log(special.gammaincinv(alpha + h, quantiles)) for h in (step, -step))
    np.testing.assert_allclose(slopes.numpy(), (ahead - behind) / (2 * step), rtol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: D.Gamma(x, x + 1),
        lambda x: D.Gamma(x / 500, 1),
        lambda x: D.Chi2(x),
        lambda x: D.Beta(x, 0.4),
        lambda x: D.Beta(0.01, x / 100),
        lambda x: D.Dirichlet(minitorch.stack([x, x * x, 1 / x], -1)),
        lambda x: D.StudentT(x * 8, x),
        lambda x: D.InverseGamma(x * 6, 2),
        lambda x: D.FisherSnedecor(x, x * 15),
        lambda x: D.Wishart(x + 1, minitorch.eye(2)),
    ],
)
def test_gradients_of_samples_are_unbiased(make):
    x = many(1.5).float().requires_grad_()
    p = make(x)
    (estimates,) = minitorch.autograd.grad(p.rsample().square().sum(), x, retain_graph=True)
    (exact,) = minitorch.autograd.grad((p.variance + p.mean.square()).sum(), x)
    assert (estimates.mean() - exact[0]).abs() < 4 * estimates.std() / math.sqrt(COUNT)


def test_extreme_parameters_end():
    odd = minitorch.tensor([0, math.inf, math.nan, -1])
    tiny = minitorch.finfo(minitorch.float32).tiny
    np.testing.assert_equal(minitorch._standard_gamma(odd).tolist(), [tiny, np.inf, np.nan, np.nan])
    np.testing.assert_equal(
        minitorch.binomial(odd, odd.new_tensor(0.5)).tolist(), [0, np.inf, np.nan, 0]
    )
    np.testing.assert_equal(minitorch.binomial(odd.new_tensor(3), odd).tolist(), [0, 3, np.nan, 0])
    assert minitorch.poisson(odd[:2]).tolist() == [0, math.inf]
    assert minitorch.poisson(many(1e300)[:99]).isfinite().all()
    assert minitorch.binomial(many(1e300)[:99], many(0.3)[:99]).isfinite().all()
    assert D.VonMises(0, odd[:3], validate_args=False).sample().shape == (3,)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t: t.poisson(t.tensor([-1.0])),
        lambda t: t.poisson(t.tensor([t.nan])),
        lambda t: t.poisson(t.tensor([1])),
        lambda t: t.poisson(2.0),
        lambda t: t.binomial(t.ones(2).long(), t.ones(2)),
        lambda t: t.binomial(t.ones(2).double(), t.ones(2)),
        lambda t: t.binomial(t.ones(3), t.ones(2)),
        lambda t: t.ones(2).cauchy_(0, 0),
        lambda t: t.ones(2).long().cauchy_(),
        lambda t: t.ones(2).geometric_(1),
        lambda t: t.ones(2).log_normal_(0, 0),
        lambda t: t.ones(2, requires_grad=True).log_normal_(),
    ],
)
def test_errors(misuse):
    check_raises(misuse)
