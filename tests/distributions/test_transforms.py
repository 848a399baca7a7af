"""Transforms, constraints and the registries that join them."""

import copy
import operator
import pickle

import numpy as np
import pytest
from oracle import check, check_raises, make_operands

import minitorch
from minitorch import distributions as D

SHAPE = (2, 3, 3)
TRANSFORMS = {
    "exp": lambda d, x: d.ExpTransform(),
    "sigmoid": lambda d, x: d.SigmoidTransform(),
    "softplus": lambda d, x: d.SoftplusTransform(),
    "tanh": lambda d, x: d.TanhTransform(),
    "abs": lambda d, x: d.AbsTransform(),
    "affine": lambda d, x: d.AffineTransform(1, -2),
    "affine events": lambda d, x: d.AffineTransform(x[0], x[1, 0], event_dim=1),
    "power": lambda d, x: d.ComposeTransform([d.ExpTransform(), d.PowerTransform(x[0])]),
    "cdf": lambda d, x: d.CumulativeDistributionTransform(d.Normal(x[0], 2)),
    "softmax": lambda d, x: d.SoftmaxTransform(),
    "sticks": lambda d, x: d.StickBreakingTransform(),
    "cholesky": lambda d, x: d.LowerCholeskyTransform(),
    "definite": lambda d, x: d.PositiveDefiniteTransform(),
    "correlation": lambda d, x: d.CorrCholeskyTransform(),
    "reshape": lambda d, x: d.ReshapeTransform((3, 3), (9,)),
    "independent": lambda d, x: d.IndependentTransform(d.TanhTransform(), 2),
    "identity": lambda d, x: d.identity_transform,
    "inverse": lambda d, x: d.ComposeTransform([d.ExpTransform(), d.SoftplusTransform().inv]),
    "ranks": lambda d, x: d.ComposeTransform(
        [d.ExpTransform(), d.ReshapeTransform((3, 3), (9,)), d.StickBreakingTransform()]
    ),
    "cat": lambda d, x: d.CatTransform([d.ExpTransform(), d.TanhTransform()], -1, [1, 2]),
    "cat in events": lambda d, x: d.CatTransform(
        [d.AffineTransform(1, scale, event_dim=1) for scale in (2, 3)], -1, [1, 2]
    ),
    "stack": lambda d, x: d.StackTransform([d.ExpTransform(), d.SigmoidTransform()]),
}
each_transform = pytest.mark.parametrize("name", TRANSFORMS)


@each_transform
def test_against_pytorch(name):
    def run(t, x):
        f = TRANSFORMS[name](t.distributions, x)
        y = f(x)
        sets = f.domain.event_dim, f.codomain.event_dim, f.bijective, f.inv.inv is f
        shapes = tuple(f.forward_shape(x.shape)), tuple(f.inv.forward_shape(y.shape))
        if not f.bijective:
            return y, f.inv(y), sets, shapes
        p = t.distributions.TransformedDistribution(t.distributions.Normal(x, 1), f)
        volumes = f.log_abs_det_jacobian(x, y), f.inv.log_abs_det_jacobian(y, x)
        return y, f.inv(y), sets, shapes, volumes, p.event_shape, p.log_prob(y)

    check(run, SHAPE, dtype="float64")


@each_transform
def test_copies_are_equal_and_caches_give_the_very_input(name):
    (x,) = make_operands(minitorch, [SHAPE], grad=False)
    f = TRANSFORMS[name](D, x)
    cached = f.with_cache()
    assert cached.inv(cached(x)) is x
    assert f != D.AffineTransform(1, 3)
    for same in (copy.deepcopy(cached), pickle.loads(pickle.dumps(f))):
        assert minitorch.equal(same(x), f(x))
        assert name == "cdf" or (same == f and same.inv == f.inv)


def test_a_cache_keeps_the_density_of_a_saturated_tanh_finite():
    p = D.TransformedDistribution(D.Normal(30.0, 1.0), D.TanhTransform(cache_size=1))
    assert p.log_prob(p.rsample()).isfinite()


def test_a_transform_may_be_a_module():
    class Scale(D.Transform, minitorch.nn.Module):
        domain = codomain = D.constraints.real

        def __init__(self):
            super().__init__(cache_size=1)
            self.factor = minitorch.nn.Parameter(minitorch.tensor(2.0))

        def _call(self, x):
            return self.factor * x

    flow = minitorch.nn.ModuleList([Scale(), Scale()])
    assert len(list(flow.parameters())) == 2
    assert D.ComposeTransform(list(flow))(minitorch.ones(())) == 4


def test_transforms_broadcast_the_base_distribution():
    def run(t, x):
        d = t.distributions
        p = d.TransformedDistribution(d.Normal(0.0, 1.0), d.AffineTransform(x, 2))
        return p.rsample((2,)), p.batch_shape, p.log_prob(x)

    check(run, (3,))


FIXED_SETS = """real real_vector positive nonnegative unit_interval boolean positive_integer
    nonnegative_integer simplex one_hot lower_triangular lower_cholesky corr_cholesky square
    symmetric positive_definite positive_semidefinite"""
CONSTRAINTS = {name: operator.attrgetter(name) for name in FIXED_SETS.split()} | {
    "greater_than": lambda c: c.greater_than(1),
    "less_than": lambda c: c.less_than(1),
    "interval": lambda c: c.interval(-1, 1),
    "half_open_interval": lambda c: c.half_open_interval(-1, 1),
    "integer_interval": lambda c: c.integer_interval(-1, 1),
    "multinomial": lambda c: c.multinomial(1),
    "independent": lambda c: c.independent(c.simplex, 1),
    "cat": lambda c: c.cat([c.positive, c.less_than(1)], -1, [1, 1]),
    "stack": lambda c: c.stack([c.positive, c.unit_interval], -1),
}
MATRICES = np.array([
    [[1, 0], [0, 1]], [[1, 0], [0.6, 0.8]], [[2, -1], [-1, 2]], [[1, 2], [2, 1]],
    [[0.5, 0.5], [0, 0]], [[1, 0], [0, 0]], [[1, np.nan], [0, 1]],
])  # fmt: skip


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraints(name):
    def run(t, x):
        constraint = CONSTRAINTS[name](t.distributions.constraints)
        members = t.stack([constraint.check(matrix) for matrix in x])
        return members, constraint.is_discrete, constraint.event_dim

    check(run, MATRICES, grad=False)


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("registry", ["biject_to", "transform_to"])
def test_registries(name, registry):
    def run(t, x):
        constraint = CONSTRAINTS[name](t.distributions.constraints)
        try:
            y = getattr(t.distributions, registry)(constraint)(x)
        except NotImplementedError:
            return None
        return y, constraint.check(y)

    check(run, (4, 6) if name == "corr_cholesky" else (4, 2, 2), dtype="float64")


@pytest.mark.parametrize("diag", [-2, -1, 0, 1])
def test_triangles_as_vectors(diag):
    utils, (x,) = D.utils, make_operands(minitorch, [(2, 4, 4)])
    vectors = utils.tril_matrix_to_vec(x, diag)
    assert minitorch.equal(utils.vec_to_tril_matrix(vectors, diag), x.tril(diag))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, d: d.ExpTransform(cache_size=2),
        lambda t, d: d.ReshapeTransform((2,), (3,)),
        lambda t, d: d.ReshapeTransform((2,), (2, 1)).forward_shape((3,)),
        lambda t, d: d.CorrCholeskyTransform().forward_shape((4,)),
        lambda t, d: d.CorrCholeskyTransform().event_dim,
        lambda t, d: d.IndependentTransform(d.ExpTransform(), 1)(t.ones(())),
        lambda t, d: d.SoftmaxTransform().log_abs_det_jacobian(t.ones(2), t.ones(2)),
        lambda t, d: d.constraints.dependent.check(t.ones(1)),
        lambda t, d: d.constraints.dependent.event_dim,
        lambda t, d: d.constraints.real_vector.check(t.ones(())),
        lambda t, d: d.biject_to.register(int, print),
    ],
)
def test_errors(misuse):
    check_raises(lambda t: misuse(t, t.distributions))
