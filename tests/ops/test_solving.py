"""Linear systems, determinants and Cholesky factors, against PyTorch."""

import pytest
from oracle import check, check_raises


def definite(t, x):
    return x @ x.mT + t.eye(x.shape[-1], dtype=x.dtype)


@pytest.mark.parametrize("shape", [(3, 3), (2, 4, 4)])
@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: (t.linalg.inv(x), x.inverse()),
        lambda t, x: (t.linalg.det(x), t.linalg.slogdet(x).logabsdet, x.slogdet().sign.detach()),
        lambda t, x: t.logdet(definite(t, x)),
        lambda t, x: [t.linalg.cholesky(definite(t, x), upper=upper) for upper in (False, True)],
    ],
)
def test_functions_of_a_matrix(function, shape):
    check(function, shape, dtype="float64", twice=True)


@pytest.mark.parametrize(
    "shapes", [((3, 3), (3,)), ((2, 3, 3), (2, 3)), ((2, 3, 3), (3, 4)), ((3, 3), (2, 3, 4))]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_solve(shapes, dtype):
    check(lambda t, a, b: t.linalg.solve(definite(t, a) + a / 4, b), *shapes, dtype=dtype)


def test_solve_from_the_right():
    check(lambda t, a, b: t.linalg.solve(a, b, left=False), (3, 3), (2, 3), dtype="float64")


def test_determinants_that_are_not_positive():
    check(lambda t: [(x.det(), x.logdet()) for x in (t.zeros(2, 2), -t.eye(3))])


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: x[:2].inverse(),
        lambda t, x: x.long().det(),
        lambda t, x: t.linalg.solve(x, x[:2]),
        lambda t, x: t.linalg.solve(x, x.double()),
    ],
)
def test_bad_operands(function):
    check_raises(function, (3, 3))


@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_a_singular_matrix(name):
    def run(t):
        with pytest.raises(t.linalg.LinAlgError, match=f"linalg.{name}"):
            getattr(t.linalg, name)(t.zeros(2, 2))

    check(run)


@pytest.mark.parametrize("shape", [(3, 3), (2, 5, 3), (2, 4)])
def test_second_derivatives_of_singular_values(shape):
    check(lambda t, x: t.linalg.svdvals(x), shape, dtype="float64", twice=True)
    check(lambda t, x: t.linalg.matrix_norm(x, "nuc") ** 2, shape, dtype="float64", twice=True)
