"""Every function of a few numbers over its whole range, in units of the last place.

The reference is PyTorch in float64, by another formula where its own cancels.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import torch
from oracle import values
from table.formula_samples import CONSTANT, ENTRIES, FLOATING, shapes, spelling

import minitorch
from minitorch.ops import pointwise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow is part of the range


class Bound(NamedTuple):
    """The errors allowed. Where a sum cancels, units count as those of the `terms` or `slopes`.

    `tail` is the unit among subnormal results, for a product whose factor underflows first.
    """

    value: float = 0.5
    gradient: float = 0.5
    terms: Callable = lambda *operands: 0
    slopes: Callable = lambda *operands: 0
    reference: Callable | None = None
    call: Callable | None = None
    derivatives: Callable | None = None
    tail: float = 1


def F(t):
    return t.nn.functional


def normal_cdf(x):
    return torch.erfc(x * -math.sqrt(0.5)) / 2


def softplus(x):
    return -F(torch).logsigmoid(-x)


def sigmoid(x):
    return torch.where(x < -40, x.clamp(max=0).exp(), x.sigmoid())


def gelu_tanh(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def mish_slope(x):
    return softplus(x).tanh() + x * sigmoid(x) / softplus(x).cosh() ** 2


def asin_slope(x):
    return ((1 - x) * (1 + x)).rsqrt()


def erfinv_magnified(x):
    """The slope is e^(y^2), of a y that was rounded."""
    squares = torch.tensor(x).erfinv().numpy() ** 2
    return np.exp(squares) * (1 + squares)


def sinh(x):
    return 2 * (x / 2).sinh() * (x / 2).cosh()


def sinc(x):
    is_near = x.abs() < 0.5
    square, x = (math.pi * x.where(is_near, 0)) ** 2, x.where(~is_near, 1)
    series = sum((-square) ** k / float(math.factorial(2 * k + 1)) for k in range(12))
    far = torch.sin(math.pi * (x - x.round())) * (1 - 2 * (x.round() % 2)) / math.pi / x
    return series.where(is_near, far)


def tanhshrink(x):
    """By the series of x cosh(x) - sinh(x), whose terms have one sign."""
    series = sum(2 * k * x ** (2 * k + 1) / float(math.factorial(2 * k + 1)) for k in range(1, 12))
    return torch.where(x.abs() < 1, series / x.cosh(), x - x.tanh())


def one(*operands):
    return 1


def largest(*operands):
    return np.abs(operands).max(0)


def steep(function, growth):
    """For a tail in which the rounding of an exponent is magnified `growth(x)` times."""
    return lambda x: np.where(x < 0, function(torch.tensor(x)).numpy() * growth(x), 0)


def near_a_tie(x):
    """Ten times x is rounded first, as in NumPy and PyTorch, and may then be a tie."""
    return np.where(abs(10 * x % 1 - 0.5) < abs(x) * 1e-6, 2**23 / 5, 0)


EXACT = [
    "add", "sub", "mul", "_rsub", "neg", "abs", "sign", "copysign", "square", "floor", "ceil",
    "trunc", "round", "maximum", "minimum", "clamp_min", "clamp_max", "_clamp", "_where",
    "_masked_fill", "relu", "threshold", "hardtanh", "_softshrink", "fmod",
    "remainder",
]  # fmt: skip
BOUNDS = dict.fromkeys(EXACT, Bound()) | {
    "_nan_to_num": Bound(call=lambda t, x: x.nan_to_num(1, 2, 3)),
    "_div": Bound(0.5, 2),
    "_rdiv": Bound(0.5, 2, reference=lambda a, b: b / a),
    "_trunc_divide": Bound(1, terms=lambda a, b: 2**24),  # the quotient is rounded first
    "floor_divide": Bound(2),
    "pow": Bound(1, 3),
    "_rpow": Bound(1, 3),
    "reciprocal": Bound(0.5, 3),
    "sqrt": Bound(0.5, 2),
    "rsqrt": Bound(1.5, 6),
    "addcmul": Bound(1.5, terms=largest),
    "addcdiv": Bound(1.5, 2, terms=largest),
    "lerp": Bound(3, terms=largest),
    "round.decimals": Bound(
        1.5,
        terms=near_a_tie,
        reference=lambda x: x.round(decimals=1).where(x.abs() < 1e20, x.detach()),
    ),
    "exp": Bound(1.5, 1.5),
    "expm1": Bound(3.5, 2, slopes=one),
    "log": Bound(1),
    "log1p": Bound(2, 1.5),
    "log2": Bound(1.5, 1.5),
    "log10": Bound(1.5, 1.5),
    "sigmoid": Bound(3, 3, slopes=lambda x: x > 0, reference=sigmoid),
    "_logit": Bound(
        3, 2, reference=lambda x: torch.where(x < 0.25, x.logit(), 2 * (2 * x - 1).atanh())
    ),
    "erf": Bound(6, 3, slopes=lambda x: x * x * np.exp(-x * x)),
    "erfc": Bound(4, 3, slopes=lambda x: x * x * np.exp(-x * x)),
    "normal_cdf": Bound(
        6, 3, steep(normal_cdf, np.square), lambda x: x * x * np.exp(-x * x / 2), normal_cdf
    ),
    "sin": Bound(2.5, 2.5),
    "cos": Bound(2.5, 2.5),
    "tan": Bound(2, 5),
    "asin": Bound(2.5, 2, derivatives=lambda x: [asin_slope(x)]),
    "acos": Bound(2.5, 2, derivatives=lambda x: [-asin_slope(x)]),
    "atan": Bound(1, 2),
    "sinh": Bound(2, 2, reference=sinh),
    "cosh": Bound(
        2, 2, reference=lambda x: 2 * (x / 2).sinh() ** 2 + 1, derivatives=lambda x: [sinh(x)]
    ),
    "tanh": Bound(1.5, 2, slopes=one),
    "atanh": Bound(2.5, 2.5, derivatives=lambda x: [1 / ((1 - x) * (1 + x))]),
    "atan2": Bound(1.5, 4),
    "hypot": Bound(1, 2),
    "logaddexp": Bound(2.5, 3, terms=lambda a, b: np.minimum(largest(a, b), 1), slopes=one),
    "xlogy": Bound(2, 1.5),
    "leaky_relu": Bound(1.5),
    "_prelu": Bound(call=lambda t, a, b: F(t).prelu(a[None], b)[0]),
    "hardsigmoid": Bound(1.5, 1, derivatives=lambda x: [(x.abs() < 3).double() / 6]),
    "hardswish": Bound(2.5, 1, slopes=one, reference=lambda x: x * (F(torch).relu6(x + 3) / 6)),
    "elu": Bound(3, 1.5),
    "_celu": Bound(3, 1.5),
    "softsign": Bound(1.5, 3, derivatives=lambda x: [(1 + x.abs()) ** -2]),
    "tanhshrink": Bound(6, 4, reference=tanhshrink),
    "_glu": Bound(4, 6, derivatives=lambda a, b: [sigmoid(b), a * sigmoid(b) * sigmoid(-b)]),
    "silu": Bound(
        4,
        6,
        slopes=lambda x: np.where(x > -3, abs(x) + 1, 0),
        reference=lambda x: x * sigmoid(x),
        tail=750,
    ),
    "mish": Bound(
        5,
        8,
        slopes=lambda x: np.where(x > -3, abs(x) + 1, 0),
        derivatives=lambda x: [mish_slope(x)],
        tail=750,
    ),
    "softplus": Bound(3, 3),
    "logsigmoid": Bound(3, 3),
    "_gelu": Bound(
        6, 6, steep(normal_cdf, lambda x: x**3), one, lambda x: x * normal_cdf(x), tail=40
    ),
    "_gelu_tanh": Bound(
        4,
        8,
        steep(gelu_tanh, lambda x: x**3),
        lambda x: 1 + np.minimum(abs(x), 8),
        gelu_tanh,
        tail=40,
    ),
    "_mse_loss": Bound(2, 1),
    "_huber_loss": Bound(3, 1),
    "_binary_cross_entropy": Bound(
        3,
        3,
        call=lambda t, x: F(t).binary_cross_entropy(
            x.nan_to_num().clamp(2**-24, 1 - 2**-8), t.full_like(x, 0.25), reduction="none"
        ),
    ),
    "_binary_cross_entropy_with_logits": Bound(
        3,
        3,
        reference=softplus,
        call=lambda t, x: F(t).binary_cross_entropy_with_logits(
            x, t.zeros_like(x), reduction="none"
        ),
    ),
    # Not formulas of the table:
    "erfinv": Bound(2.5, 8, slopes=erfinv_magnified),
    "sinc": Bound(1, 1, slopes=lambda x: np.where(abs(x) < 0.01, 0, 1 / abs(x)), reference=sinc),
    "exp2": Bound(1, 2),
    "deg2rad": Bound(1.5),
    "rad2deg": Bound(1.5),
    "frac": Bound(),
    "logit": Bound(3, 2, terms=one, call=lambda t, x: x.logit(2**-6)),
    "fmax": Bound(call=lambda t, a, b: t.fmax(a, b)),
    "fmin": Bound(call=lambda t, a, b: t.fmin(a, b)),
    "positive": Bound(),
    "rsub": Bound(call=lambda t, a, b: t.rsub(a, b)),
    "heaviside": Bound(call=lambda t, x: x * t.heaviside(x.detach(), t.ones_like(x))),
    "float_power": Bound(1, 3, call=lambda t, a, b: t.float_power(a, b).to(a.dtype)),
    "logaddexp2": Bound(
        2.5,
        3,
        terms=lambda a, b: np.minimum(largest(a, b), 1),
        slopes=one,
        call=lambda t, a, b: t.logaddexp2(a, b),
    ),
    "selu": Bound(5, 4, call=lambda t, x: F(t).selu(x)),
    "hardshrink": Bound(call=lambda t, x: F(t).hardshrink(x)),
}


def test_every_function_has_a_bound():
    formulas = {name for name in FLOATING if ENTRIES[name].result != "bool"}
    composed = {name for name in pointwise.__all__ if "bit" not in name}
    assert formulas | composed <= set(BOUNDS)


def limits(dtype):
    return ml_dtypes.finfo(getattr(minitorch, dtype).numpy)


@functools.cache
def operands(dtype, count):
    """All combinations of numbers of every size and both signs, in float64."""
    rng, info, size = np.random.default_rng(0), limits(dtype), {1: 1000, 2: 12, 3: 2}[count]
    least, most = float(info.smallest_subnormal), float(info.max)
    if count == 3:  # without a fused multiply-add, a product would overflow before its sum
        most = math.sqrt(most) / 2
    parts = [
        [0, 1, 2, least, most, math.inf],
        2 ** rng.uniform(math.log2(least), math.log2(most), size),
        *[rng.uniform(0, end, size) for end in (1, 12, 120)],
        1 + rng.choice([-1, 1], size // 2) * 2 ** rng.uniform(-info.nmant, 0, size // 2),
    ]
    if count == 1:
        parts += [np.arange(0, 760, 0.5), np.arange(size * 3) * math.pi / 2, [89.3, 710.3]]
    x = np.concatenate([*parts, -np.concatenate(parts), [math.nan]])
    x = x.astype(info.dtype).astype(np.float64)
    return [grid.ravel() for grid in np.meshgrid(*[x] * count)]


def evaluate(t, function, arrays, dtype, differentiate):
    leaves = [t.tensor(x).to(getattr(t, dtype)).requires_grad_(differentiate) for x in arrays]
    result = function(t, *leaves)
    gradients = t.autograd.grad(result, leaves, t.ones_like(result)) if differentiate else ()
    return [values(x) for x in (result, *gradients)]


def units(found, exact, size, dtype, tail):
    """How far `found` is from `exact`, in the last place of that or of `size`."""
    info = limits(dtype)
    size = np.maximum(np.abs(exact), np.nan_to_num(np.abs(size), posinf=0))
    unit = np.maximum(
        2 ** (np.floor(np.log2(size)) - info.nmant), tail * float(info.smallest_subnormal)
    )
    is_right = (found == exact.astype(info.dtype)) | (np.isnan(found) & np.isnan(exact))
    return np.where(is_right, 0, np.nan_to_num(np.abs(found - exact) / unit, nan=math.inf))


def function_and_count(name):
    if call := BOUNDS[name].call:
        return call, call.__code__.co_argcount - 1
    if name in ENTRIES:
        return spelling(name), len(shapes(name, ()))
    return lambda t, x: getattr(t, name)(x), 1


def sweep(name, dtype):
    bound, (function, count) = BOUNDS[name], function_and_count(name)
    arrays, differentiate = operands(dtype, count), name not in CONSTANT
    ours, theirs = (evaluate(t, function, arrays, dtype, differentiate) for t in (minitorch, torch))
    exact = evaluate(torch, function, arrays, "float64", differentiate)
    if bound.reference:
        better = evaluate(torch, lambda t, *xs: bound.reference(*xs), arrays, "float64", True)
        pairs = zip(exact, better, strict=True)
        exact = [
            np.where(np.isnan(b) | (np.isnan(a) & ~np.isfinite(arrays).all(0)), a, b)
            for a, b in pairs
        ]
    if bound.derivatives:
        exact[1:] = map(values, bound.derivatives(*map(torch.tensor, arrays)))
    sizes = np.abs(arrays)
    # The reference itself overflows on the way from these.
    is_extreme = ((sizes > 1e100) | ((sizes < 1e-100) & (sizes > 0))).any(0)
    is_subnormal = ((sizes < limits(dtype).tiny) & (sizes > 0)).any(0)
    for output, (found, peer, truth) in enumerate(zip(ours, theirs, exact, strict=True)):
        allowed, size = (bound.gradient, bound.slopes) if output else (bound.value, bound.terms)
        size = size(*arrays)
        error = units(found, truth, size, dtype, bound.tail)
        # In float64 the reference errs too. A gradient in 16 bits may start from a rounded result.
        excess = error - {"float32": allowed, "float64": allowed + 3}.get(dtype, 2 if output else 1)
        # These may be as wrong as PyTorch's: an overflow on the way, a result that was saved.
        if output or count > 1:
            excess[error <= 2 * units(peer, truth, size, dtype, bound.tail)] = 0
        if output:  # at NaN, PyTorch's vector loops and its scalar ones disagree
            excess[is_extreme | np.isnan(arrays).any(0) | (is_subnormal & (count > 1))] = 0
        elif count > 1 and dtype == "float64":
            excess[is_extreme] = 0
        worst = excess.argmax()
        assert excess[worst] <= 0, (
            f"output {output} at {[x[worst] for x in arrays]} is {found[worst]}, "
            f"{error[worst]:.3g} units from {truth[worst]}"
        )


@pytest.mark.parametrize("name", BOUNDS)
def test_float32(isa, name):
    sweep(name, "float32")


@pytest.mark.parametrize("name", BOUNDS)
@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
def test_other_floats(dtype, name):
    sweep(name, dtype)


@pytest.mark.parametrize("name", [name for name in BOUNDS if name not in ("_glu", "_prelu")])
def test_blocked_data_gives_what_plain_data_does(isa, name):
    function, count = function_and_count(name)
    arrays = [np.resize(x, (1, 17, 1, len(x) // 17 + 1)) for x in operands("float32", count)]

    def blocked(t, *leaves):
        return function(t, *(x.to_opaque("nChw16c") for x in leaves)).to_dense()

    found, plain = (
        evaluate(minitorch, f, arrays, "float32", name not in CONSTANT) for f in (blocked, function)
    )
    # One large angle sends all the lanes of its vector to the C library.
    np.testing.assert_allclose(found, plain, rtol=5e-7, atol=1e-44)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_of_the_base_have_whole_logarithms(isa, dtype):
    info = limits(dtype)
    twos, tens = range(info.minexp - info.nmant, info.maxexp), range(-30, 31)
    for log, base, exponents in [(minitorch.log2, 2.0, twos), (minitorch.log10, 10.0, tens)]:
        powers = minitorch.tensor([base**k for k in exponents], dtype=getattr(minitorch, dtype))
        assert log(powers).tolist() == list(exponents)
    powers = minitorch.tensor(list(twos), dtype=getattr(minitorch, dtype)).exp2()
    assert powers.tolist() == [2.0**k for k in twos]


def test_the_normal_distribution_has_a_lower_tail():
    share = minitorch.distributions.Normal(0.0, 1.0).cdf(minitorch.tensor(-9.0))
    assert share.item() == pytest.approx(math.erfc(9 / math.sqrt(2)) / 2, rel=1e-4, abs=0)
