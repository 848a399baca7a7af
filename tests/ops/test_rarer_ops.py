"""The edges of the rarer composed ops, which PyTorch's own samples do not reach."""

import math

import numpy as np
import pytest
from oracle import check, check_raises

import minitorch as mt

HOLED = np.array([[math.nan] * 4, [3, math.nan, 1, 2], [5, 4, 7, 6]], "f4")
EXTREMES = np.array([0, -0.0, 5e-324, 1e-310, -1, 1.7e308, math.inf, math.nan])


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.trapezoid(x, x[0].exp(), dim=1) + t.trapz(x, dx=0.5),
        lambda t, x: t.cumulative_trapezoid(x, x.cos(), dim=0),
        lambda t, x: t.gradient(x, spacing=[0.5, 2.0], edge_order=2),
        lambda t, x: t.gradient(x, spacing=[x[0].exp().cumsum(0)], dim=1, edge_order=2),
        lambda t, x: t.vander(x[0].detach(), 3) * t.vander(x[1].detach(), increasing=True)[:, 1:],
        lambda t, x: [t.combinations(x[0], r, more) for r in (1, 3, 5) for more in (False, True)],
        lambda t, x: x.slice_scatter(x[:, :2].sin(), 1, 1, None, 2).select_scatter(x[0], 0, -1),
        lambda t, x: x.diagonal_scatter(x[0, :3].exp(), 1).t().put(t.tensor([-1, 2]), x[0, :2]),
        lambda t, x: x.index_reduce(1, t.tensor([0, 0, 3, 0]), x.cos(), "mean", include_self=False),
        lambda t, x: t.addbmm(x[:, :3], x.expand(2, 3, 4), x.t().expand(2, 4, 3), beta=2),
        lambda t, x: x.addr(x[:, 0], x[0], alpha=2).hsplit(2) + x.vsplit([1]),
        lambda t, x: t.logaddexp2(x * 99, x[0]) + t.rsub(x, 2, alpha=3) + x.msort(),
        lambda t, x: t.float_power(x.exp(), x[0]),
    ],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_values_and_gradients(function):
    check(function, (3, 4), dtype="float64")


def test_middles_pass_over_nan():
    check(
        lambda t, x: (
            x.nanmedian(),
            *x[1:].nanmedian(1),
            x.nanmedian(1).values,
            x.nanquantile(0.3, 1),
        ),
        HOLED,
        grad=False,
    )
    check(lambda t, x: x.median() + x.nanmedian(), np.array([-math.inf] * 2 + [1], "f4"))


def test_floats_come_apart_and_join_at_the_ends_of_their_range():
    x = mt.tensor(EXTREMES)
    mantissa, exponent = x.frexp()
    np.testing.assert_array_equal([mantissa, exponent], np.frexp(EXTREMES))
    np.testing.assert_array_equal(mantissa.ldexp(exponent), EXTREMES)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_nextafter_takes_one_step(dtype):
    def steps(t, x):
        x = x.to(getattr(t, dtype))
        return [x.nextafter(y).view(t.uint8) for y in (x * 0, x + 9)]

    check(steps, np.array([0, -0.0, 1, -2.5]), grad=False)


def test_histograms():
    points = np.array([[0, 0], [1, 2], [1, 2], [4, 6], [math.nan, 1]], "f4")
    check(lambda t, x: x.histogram(3, range=(0, 6), density=True), points, grad=False)
    check(lambda t, x: x.histogram(t.tensor([0.0, 2, 5]), weight=x.cos()), points, grad=False)
    check(lambda t, x: t.histogramdd(x[:4], [2, 3]), points, grad=False)


def test_integers():
    check(lambda t: (t.arange(-6, 7).gcd(t.tensor(4)), t.arange(-6, 7).lcm(t.arange(13) % 5)))
    check(lambda t: t.unravel_index(t.tensor([[7, 0], [23, 5]]), (2, 3, 4)))
    check(lambda t: [t.eye(2, 3).nonzero_static(size=size) for size in (0, 1, 4)])


def test_as_strided_scatter_passes_the_gradient_of_what_it_keeps():
    x, src = (mt.arange(n, dtype=mt.float64, requires_grad=True) for n in (6, 2))
    assert mt.autograd.gradcheck(lambda x, y: x[1:].as_strided_scatter(y, (2,), (2,), 2), (x, src))


def test_questions():
    def answers(t, x):
        last = x.to(memory_format=t.channels_last)
        signs = [x.to(dtype).is_signed() for dtype in (t.uint8, t.int8, t.bool, t.half)]
        names = [t.typename(each) for each in (x, 3, t.nn.ReLU())]
        return signs, names, last.dim_order(), x[0, 0, 0, 0].is_nonzero(), x.is_same_size(last)

    check(answers, (2, 3, 4, 5))
    check(lambda t, x: x.t().apply_(abs) + t.scalar_tensor(2), (2, 3), grad=False)


def test_range_includes_its_end():
    with pytest.warns(UserWarning, match="arange"):
        check(lambda t: (t.range(1, 4), t.range(0, 1, 0.1), t.range(5, 0, -2, dtype=t.int64)))


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.trapezoid(x, x[:, 0]),
        lambda t, x: t.gradient(x[:1]),
        lambda t, x: t.gradient(x, spacing=[1, 2, 3]),
        lambda t, x: x.hsplit(3),
        lambda t, x: x.dsplit(1),
        lambda t, x: x.slice_scatter(x[:1], 0, 0, 2),
        lambda t, x: x.put(t.tensor([12]), x[0, :1]),
        lambda t, x: x.put(t.tensor([1]), x),
        lambda t, x: x.index_reduce(0, t.tensor([0]), x[:1], "sum"),
        lambda t, x: x.gcd(x),
        lambda t, x: x.long().nextafter(x.long()),
        lambda t, x: x.heaviside(x.long()),
        lambda t, x: x.float_power_(2),
        lambda t, x: x.histogram(0),
        lambda t, x: (x / 0).histogram(),
        lambda t, x: t.combinations(x),
        lambda t, x: t.addbmm(x, x[None], x[None]),
        lambda t, x: t.unravel_index(x, (2, 3)),
        lambda t, x: t._assert(x.sum() > 99, "too small"),
    ],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_bad_arguments(function):
    check_raises(function, (3, 4))
