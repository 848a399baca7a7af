"""Orthogonal factors, singular values and eigenvalues.

Vectors are unique only up to a sign or a phase, so they are tested by what they reconstruct.
"""

import numpy as np
import pytest
from oracle import assert_same, check, check_raises, make_operands, tensors_of

import minitorch as mt

RECTANGLES = [(3, 3), (2, 5, 3), (2, 4), (0, 3), (0, 2, 3)]
each_dtype = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def close(ours, expected):
    np.testing.assert_allclose(ours.detach().numpy(), expected.detach().numpy(), 0, 1e-12)


def assert_orthonormal(columns):
    product = columns.mH @ columns
    close(product, mt.eye(columns.shape[-1]).expand(product.shape))


def singular_parts(t, x, full):
    """Each pair of vectors as a matrix, in which their phase cancels."""
    u, s, vh = t.linalg.svd(x, full)
    side = s.shape[-1]
    return s, u[..., :side].mT.unsqueeze(-1) * vh[..., :side, :].unsqueeze(-2)


@each_dtype
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", RECTANGLES)
def test_svd(shape, full, dtype):
    check(lambda t, x: singular_parts(t, x, full), shape, dtype=dtype, twice=True)
    (x,) = make_operands(mt, [shape], dtype)
    u, s, v = x.svd(some=not full)
    side = s.shape[-1]
    close((u[..., :side] * s.unsqueeze(-2)) @ v[..., :side].mH, x)
    assert_orthonormal(u)
    assert_orthonormal(v)
    assert v.shape[-1] == (shape[-1] if full else side) and u.mT.is_contiguous()


@each_dtype
@pytest.mark.parametrize("shape", RECTANGLES)
@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: (t.linalg.svdvals(x), t.linalg.matrix_norm(x, "nuc") ** 2),
        lambda t, x: (t.linalg.qr(x), t.linalg.qr(x.detach(), "complete"), t.geqrf(x.detach())),
        lambda t, x: (t.linalg.pinv(x), x.pinverse(), t.linalg.pinv(x, rtol=0.5)),
        lambda t, x: (t.linalg.matrix_rank(x), t.linalg.matrix_rank(x, atol=1.0)),
    ],
)
def test_functions_of_a_rectangle(function, shape, dtype):
    check(function, shape, dtype=dtype, twice=True)


def projections(values, vectors):
    return values, vectors.mT.unsqueeze(-1) * vectors.mH.unsqueeze(-2)


def sorted_eig(t, x):
    values, parts = projections(*t.linalg.eig(x))
    order = (values.real + 0.3 * values.imag).argsort()
    return values[order], parts[order], t.linalg.eigvals(x).exp().sum()


@each_dtype
@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: [projections(*t.linalg.eigh(x, triangle)) for triangle in "LU"],
        lambda t, x: t.linalg.eigvalsh(x, "U"),
        lambda t, x: t.linalg.pinv(x + x.mH, hermitian=True),
        lambda t, x: sorted_eig(t, x[0]),
        lambda t, x: [t.linalg.cond(x, p) for p in (None, -2, "nuc")],
        lambda t, x: [t.linalg.cond(x.detach(), p) for p in (1, "fro")],
        lambda t, x: [t.matrix_exp(x * scale) for scale in (0, 0.1, 3)],
    ],
)
def test_functions_of_a_square(function, dtype):
    check(function, (2, 4, 4), dtype=dtype, twice=True)


@each_dtype
def test_eigenvectors_reconstruct(dtype):
    (x,) = make_operands(mt, [(2, 5, 5)], dtype)
    for matrix, function in ((x, mt.linalg.eig), (x + x.mH, mt.linalg.eigh)):
        values, vectors = function(matrix)
        close(matrix.to(vectors.dtype) @ vectors, vectors * values.unsqueeze(-2))
    assert_orthonormal(vectors)


@each_dtype
@pytest.mark.parametrize(
    "function",
    [
        lambda x: singular_parts(mt, x, False),
        lambda x: projections(*mt.linalg.eigh(x.mH @ x)),
        lambda x: sorted_eig(mt, x[:2]),
        lambda x: (*mt.linalg.qr(x), *mt.linalg.qr(x.mT), mt.linalg.qr(x, "r").R),
        lambda x: mt.linalg.pinv(x @ x.mH),  # whose rank stays 2
        lambda x: mt.linalg.householder_product(x, x[0]),
    ],
)
def test_gradcheck(function, dtype):
    def on_parts(parts):
        x = parts[..., 0] if dtype == "float64" else mt.view_as_complex(parts)
        return tuple((y * (1 + 2j)).real for y in tensors_of(mt, function(x)))

    assert mt.autograd.gradcheck(on_parts, make_operands(mt, [(3, 2, 2)], "float64"))


@pytest.mark.parametrize("driver", [None, "gels", "gelsd"])
@pytest.mark.parametrize("shapes", [((5, 3), (5, 2)), ((2, 3, 5), (2, 3)), ((2, 4, 2), (1, 4, 3))])
def test_lstsq(shapes, driver):
    def function(t, a, b):
        solution, *rest = t.linalg.lstsq(a, b, driver=driver)
        return solution, [x.detach() for x in rest]

    check(function, *shapes, dtype="complex128", twice=True)


def test_lstsq_leaves_a_small_residual_when_the_matrix_is_ill_conditioned():
    points = mt.linspace(0, 1, 50, dtype=mt.float64)
    powers = mt.linalg.vander(points, N=15)
    close(powers @ mt.linalg.lstsq(powers, points.exp()).solution, points.exp())


def test_a_rank_that_falls_short():
    def function(t, x):
        low = x @ x.mT
        fit = t.linalg.lstsq(low, x.flip(0), driver="gelsd")
        return fit.solution, fit.rank, t.linalg.matrix_rank(low, hermitian=True), t.linalg.pinv(low)

    check(function, (5, 2), dtype="float64")


def test_the_exponential_scales_each_matrix_by_itself():
    turns = mt.tensor([0, 1e-8, 1, 1000, np.nan], dtype=mt.float64)
    rotations = (turns[:, None, None] * mt.tensor([[0, -1], [1, 0]])).matrix_exp()
    close(rotations[:, :, 0], mt.stack([turns.cos(), turns.sin()], 1))


@pytest.mark.parametrize("shape", [(2, 30, 8), (8, 30)])
def test_low_rank_approximations(shape):
    left, right = make_operands(mt, [(*shape[:-1], 3), (3, shape[-1])], "float64")
    x = left @ right
    centred = x - x.mean(-2, keepdim=True)
    cases = [(mt.svd_lowrank(x, 4), x), (mt.pca_lowrank(x, 3), centred)]
    cases += [(mt.svd_lowrank(x + 1, 3, M=x.new_ones(1, 1)), x)]
    if x.ndim == 2:
        cases += [(mt.pca_lowrank(x.detach().to_sparse(), 3), centred)]
    for (u, s, v), expected in cases:
        close((u * s.unsqueeze(-2)) @ v.mT, expected)
        assert_orthonormal(v)
    gradients = [
        mt.autograd.grad(s.sum(), x)[0] for s in (mt.svd_lowrank(x, 3)[1], x.svd().S[..., :3])
    ]
    close(*gradients)


@pytest.mark.parametrize("name", ["svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals", "pinv"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite(name, value):
    x = mt.ones(3, 2, 2)
    x[2, 1, 0] = value
    with pytest.raises(mt.linalg.LinAlgError, match="Batch element 2"):
        getattr(mt.linalg, name)(x)


@pytest.mark.parametrize("name", ["svd", "eigh", "eig", "eigvals", "qr", "lu", "pinv", "cond"])
def test_the_meta_device(name):
    def outline(x):
        results = getattr(mt.linalg, name)(x)
        results = results if isinstance(results, tuple) else [results]
        return [(tuple(y.shape), y.stride(), y.dtype) for y in results]

    x = mt.randn(2, 3, 3)
    assert_same(outline(x.to("meta")), outline(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.linalg.eigh(x),
        lambda t, x: t.linalg.eigh(x[:3], "X"),
        lambda t, x: t.linalg.svd(x.long()),
        lambda t, x: t.linalg.svd(x, driver="gesvd"),
        lambda t, x: t.linalg.qr(x, "complete").Q.sum().backward(),
        lambda t, x: t.linalg.lstsq(x, x[:2]),
        lambda t, x: t.linalg.lstsq(x, x, driver="other"),
        lambda t, x: t.linalg.cond(x, 1),
        lambda t, x: t.linalg.cond(x[:3], 3),
        lambda t, x: t.linalg.householder_product(x, x[:, 0]),
        lambda t, x: t.pca_lowrank(x, 4),
    ],
)
def test_bad_operands(function):
    check_raises(function, (4, 3), grad=True)
