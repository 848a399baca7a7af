"""Linear systems, triangular factors and determinants, against PyTorch."""

import itertools

import numpy as np
import pytest
import threadpoolctl
from oracle import check, check_raises, make_operands

import minitorch as mt
from minitorch.core import blas

# The kernels have a way for one small matrix, for many tiny ones, and for large ones.
SHAPES = [(3, 3), (2, 9, 3, 3), (2, 35, 35), (0, 3, 3), (2, 0, 0)]
each_dtype = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def definite(t, x):
    return x @ x.mH / max(x.shape[-1], 1) + t.eye(x.shape[-1], dtype=x.dtype)


def regular(t, x):
    """Well conditioned, as are its triangles."""
    return x / max(x.shape[-1], 1) + 2 * t.eye(x.shape[-1], dtype=x.dtype)


@each_dtype
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: (t.linalg.inv(x), x.inverse(), t.linalg.inv_ex(x)),
        lambda t, x: t.linalg.det(regular(t, x) / 2),
        lambda t, x: (t.linalg.slogdet(x), t.logdet(definite(t, x))),
        lambda t, x: [t.linalg.cholesky(definite(t, x), upper=upper) for upper in (False, True)],
        lambda t, x: [definite(t, x).triu().cholesky_inverse(True), t.linalg.lu(x), x.lu()],
        lambda t, x: [regular(t, x).matrix_power(n) for n in (-2, 0, 1, 5)],
    ],
)
def test_functions_of_a_matrix(function, shape, dtype):
    check(function, shape, dtype=dtype, twice=True)


@each_dtype
def test_the_gradient_of_a_large_cholesky_factor_goes_by_halves(dtype):
    check(lambda t, x: t.linalg.cholesky(definite(t, x)), (2, 195, 195), dtype=dtype, twice=True)


@each_dtype
@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (30, 2, 4), (30, 4, 2)])
def test_lu_of_rectangles(shape, dtype):
    check(lambda t, x: (t.linalg.lu(x), t.linalg.lu_factor_ex(x)), shape, dtype=dtype, twice=True)


SYSTEMS = [
    ((3, 3), (3, 2)), ((2, 3, 3), (3, 4)), ((3, 3), (2, 3, 4)), ((2, 1, 3, 3), (4, 1, 5, 3, 2)),
    ((20, 3, 3), (20, 3, 1)), ((2, 34, 34), (2, 34, 2)), ((34, 34), (34, 0)), ((3, 3), (0, 3, 2)),
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shapes", SYSTEMS)
@pytest.mark.parametrize(
    "function",
    [
        lambda t, a, b: (t.linalg.solve(a, b), t.linalg.solve_ex(a, b.mT, left=False)),
        lambda t, a, b: [
            t.linalg.solve_triangular(x, b if left else b.mT, upper=up, left=left, unitriangular=on)
            for x, up, left, on in itertools.product((a, a.mT), *[(False, True)] * 3)
        ],
        lambda t, a, b: [t.cholesky_solve(b, a.tril()), b.cholesky_solve(a.triu(), upper=True)],
        lambda t, a, b: [
            t.linalg.lu_solve(
                *t.linalg.lu_factor(a.roll(1, -1)), b if left else b.mT, left=left, adjoint=adjoint
            )
            for left, adjoint in itertools.product((False, True), repeat=2)
        ],
    ],
)
def test_systems(function, shapes, dtype):
    check(lambda t, a, b: function(t, regular(t, a), b), *shapes, dtype=dtype, twice=True)


@pytest.mark.parametrize("shapes", [((3, 3), (3,)), ((2, 3, 3), (2, 3)), ((2, 3, 3), (3,))])
def test_solving_for_vectors(shapes):
    check(lambda t, a, b: t.linalg.solve(regular(t, a), b), *shapes)


def test_a_matrix_that_serves_a_batch_is_factorised_once():
    with mt.profiler.trace() as events:
        mt.linalg.solve(mt.eye(3), mt.ones(100, 3, 2))
    assert [event.shapes for event in events if event.op == "solve"] == [((3, 3), (3, 200))]


@pytest.mark.parametrize("upper", [False, True])
def test_the_gradient_of_cholesky_for_the_matrix_itself(upper):
    matrix = np.array([[3, 1 - 1j], [1 + 1j, 2]])
    check(lambda t, x: t.linalg.cholesky(x, upper=upper), matrix)


def test_only_one_triangle_is_read():
    def function(t, x):
        junk = definite(t, x) + t.full(x.shape, np.nan).triu(1)
        solved = t.linalg.solve_triangular(junk, x, upper=False)
        return solved, t.linalg.cholesky(junk), t.linalg.eigvalsh(junk)

    for shape in SHAPES[:3]:
        check(function, shape, grad=False)


def test_determinants_that_are_not_positive():
    check(lambda t: [(x.det(), x.logdet()) for x in (t.zeros(2, 2), -t.eye(3))])


@pytest.mark.parametrize("joined", [lambda x: x[..., 0], mt.view_as_complex])
def test_the_gradient_of_a_singular_determinant(joined):
    (x,) = make_operands(mt, [(3, 3, 3, 2)], "float64", grad=False)
    x[1, 0], x[2, :, 1] = 0, x[2, :, 2]
    assert mt.autograd.gradcheck(lambda x: (joined(x).det() * (1 + 2j)).real, x.requires_grad_())


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: x[:2].inverse(),
        lambda t, x: x.long().det(),
        lambda t, x: x.bfloat16().inverse(),
        lambda t, x: t.linalg.cholesky(x[0]),
        lambda t, x: t.linalg.solve(x, x[:2]),
        lambda t, x: t.linalg.solve(x, x.double()),
        lambda t, x: t.linalg.solve(x.expand(2, 3, 3), x.expand(4, 3, 3)),
        lambda t, x: t.linalg.solve_triangular(x, x[0], upper=True),
        lambda t, x: t.linalg.lu(x, pivot=False),
        lambda t, x: t.linalg.lu_solve(x, t.tensor([1, 2, 3]), x),
        lambda t, x: t.linalg.lu_solve(x, t.tensor([1, 2, 4]).int(), x),
        lambda t, x: t.lu_unpack(x, t.tensor([0, 2, 3]).int()),
        lambda t, x: t.linalg.tensorinv(x[:2], 1),
        lambda t, x: t.linalg.tensorsolve(x, x),
        lambda t, x: t.linalg.multi_dot([x, x[:2]]),
        lambda t, x: t.linalg.multi_dot([x]),
    ],
)
def test_bad_operands(function):
    check_raises(function, (3, 3))


def with_one_singular(t, side):
    stack = t.eye(side).repeat(4, 5, 1, 1)
    stack[1, 2, 1, 1] = 0
    return stack


@pytest.mark.parametrize("side", [3, 40])
@pytest.mark.parametrize(
    "function",
    [
        mt.linalg.inv,
        mt.linalg.cholesky,
        mt.linalg.lu_factor,
        mt.cholesky_inverse,
        lambda x: mt.linalg.solve(x, x),
        lambda x: mt.linalg.cholesky_ex(x, check_errors=True),
    ],
)
def test_an_error_names_the_matrix_even_when_the_call_is_replayed(function, side):
    for _ in range(4):
        function(mt.eye(side).repeat(4, 5, 1, 1))
    with pytest.raises(mt.linalg.LinAlgError, match=r"Batch element 7, at \[1, 2\].* 2 "):
        function(with_one_singular(mt, side))


@pytest.mark.parametrize("side", [3, 40])
def test_info_in_place_of_an_error(side):
    def function(t):
        x, linalg = with_one_singular(t, side), t.linalg
        results = linalg.inv_ex(x), linalg.solve_ex(x, x), linalg.cholesky_ex(x)
        return [(result.info, result[0][0]) for result in results], linalg.lu_factor_ex(x)

    check(function)
    with pytest.raises(mt.linalg.LinAlgError, match="positive-definite"):
        mt.linalg.cholesky(mt.eye(side) * np.nan)


def test_out_and_autocast():
    def function(t, x):
        factor, info = t.empty(0), t.empty(0, dtype=t.int32)
        t.linalg.cholesky_ex(definite(t, x), out=(factor, info))
        with t.autocast("cpu"):
            return factor, info, t.linalg.solve(regular(t, x).bfloat16(), x)

    check(function, (2, 3, 3), grad=False)


def test_only_large_jobs_get_the_threads_of_the_blas():
    def counts():
        found = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        return {library["num_threads"] for library in found}

    blas.scipy("linalg")
    with threadpoolctl.threadpool_limits(2, "blas"):
        with blas.threads_for(600**3):
            assert counts() == {1}
        with blas.threads_for(6000**3):
            assert counts() == {2}
