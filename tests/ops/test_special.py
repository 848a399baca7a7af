"""Special functions against PyTorch, and where its own formulas lose digits, against series."""

import math
import subprocess
import sys

import numpy as np
import pytest
from oracle import check, check_raises

import minitorch as mt

ANYWHERE = np.array([-30.5, -7.25, -2.5, -0.3, -0.05, 1e-3, 0.09, 0.11, 1, 2.5, 9, 49, 51])
POSITIVE = ANYWHERE[ANYWHERE > 0]
SHARES = np.array([1e-30, 1e-5, 0.2, 0.5, 0.9, 1 - 1e-6])
DOMAINS = dict.fromkeys(["gammaln", "psi", "i0", "i0e", "i1", "i1e", "log_ndtr"], ANYWHERE)
DOMAINS |= {"erfcx": ANYWHERE[1:], "ndtr": ANYWHERE[2:], "entr": POSITIVE}
DOMAINS |= {"ndtri": SHARES[1:], "erfinv": SHARES}


@pytest.mark.parametrize("name", DOMAINS)
def test_functions_of_one_number(name):
    def function(t, x):
        return getattr(t.special, name)(x)

    for x in DOMAINS[name]:  # one at a time, for their sizes differ widely
        check(
            function, np.array([x]), twice=True, tolerance=1e-7
        )  # PyTorch's trigamma has 8 digits
    check(function, DOMAINS[name].astype(np.float32))
    check(function, np.array([[0, 1], [3, 7]]))
    check(function, np.array([True, False]))


@pytest.mark.parametrize("name", ["gammaln", "psi", "entr", "erfcx", "i0e", "ndtri", "log_ndtr"])
def test_poles_and_infinities(name):
    edges = np.array([-np.inf, -3, -0.0, 0, 1, np.inf, np.nan])
    check(lambda t, x: getattr(t.special, name)(x), edges, grad=False)


@pytest.mark.parametrize("n", [0, 1, 2, 5])
def test_polygamma(n):
    check(lambda t, x: (t.polygamma(n, x), x.polygamma(n)), ANYWHERE, twice=True, tolerance=1e-7)
    check(lambda t, x: x.clone().polygamma_(n), POSITIVE.astype(np.float32))


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "zeta"])
def test_functions_of_two_numbers(name):
    def function(t, a, x):
        return getattr(t.special, name)(a.detach(), x)

    check(function, POSITIVE[3:, None] + 0.5, POSITIVE[2:], twice=True, tolerance=1e-8)
    check(function, np.float32([2, 3]), POSITIVE[:, None], tolerance=1e-8)
    check_raises(
        lambda t, x: getattr(t.special, name)(x.exp() + 1, x).sum().backward(), (), grad=True
    )


def test_xlog1py_and_numbers_as_operands():
    x, y = np.array([[0.0], [2], [-1]]), np.array([-0.5, 0, 1e-20, 3])
    check(lambda t, x, y: t.special.xlog1py(x, y), x, y, twice=True)
    check(
        lambda t, x, y: t.special.xlog1py(x, y), x, np.array([-2, -1, np.inf, np.nan]), grad=False
    )
    check(lambda t, x: (t.special.xlog1py(2, x), t.special.xlog1py(x, 0.5)), POSITIVE)
    check(lambda t, x: (t.special.zeta(2, x), t.special.zeta(x + 1, 0.5)), np.array([1, 4]))


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_multigammaln(dtype):
    check(
        lambda t, x: [t.special.multigammaln(x.abs() + 2, p) for p in (1, 4)], (2, 3), dtype=dtype
    )


def slope(function, x, dtype=mt.float32):
    x = mt.tensor(x, dtype=dtype, requires_grad=True)
    return mt.autograd.grad(function(x), x)[0].item()


def test_slopes_keep_their_digits_in_the_tails():
    assert slope(mt.special.log_ndtr, -1e4) == pytest.approx(1e4 + 1e-4, rel=1e-6)
    assert slope(mt.special.erfcx, 1e6) == pytest.approx(-1e-12 / math.sqrt(math.pi), rel=1e-6)
    for scaled in (mt.special.i0e, mt.special.i1e):
        assert slope(scaled, 1e8) == pytest.approx(-0.5e-12 / math.sqrt(2 * math.pi), rel=1e-6)
    assert slope(mt.special.i1, 0.0) == slope(mt.special.i1e, 0.0) == 0.5
    assert slope(mt.digamma, -1e15 + 0.5, mt.float64) == pytest.approx(math.pi**2)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.polygamma(-1, x),
        lambda t, x: t.mvlgamma(x, 0),
        lambda t, x: x.long().lgamma_(),
        lambda t, x: t.igamma(x, x[:2]),
        lambda t, x: t.special.zeta(2, 3),
    ],
)
def test_bad_arguments(function):
    check_raises(function, (3,))


def test_scipy_loads_on_first_use_and_gets_no_more_threads_than_we_have():
    program = """if True:
        import sys, threadpoolctl, minitorch, minitorch.special, minitorch.linalg
        assert "scipy" not in sys.modules
        minitorch.set_num_threads(1)
        minitorch.ones(1).lgamma()
        assert {library["num_threads"] for library in threadpoolctl.threadpool_info()} == {1}
    """
    subprocess.run([sys.executable, "-c", program], check=True)
