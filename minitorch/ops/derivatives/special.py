"""The slopes of special functions. Their terms cancel, so they are worked out in float64."""

import math

from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def _series(x: Tensor, *coefficients: float) -> Tensor:
    """The polynomial with these coefficients, from the constant up."""
    first, *rest = coefficients
    return first + x * (_series(x, *rest) if len(rest) > 1 else rest[0])


def gamma_density(shape: Tensor, x: Tensor) -> Tensor:
    a, wide = shape.double(), x.double()
    return ((a - 1).xlogy(wide) - wide - a.lgamma()).exp().to(x.dtype)


def erfcx_slope(input: Tensor) -> Tensor:
    x = input.double()
    is_far = x > 50
    near, inverse_square = x.where(~is_far, 0), x.where(is_far, 1) ** -2
    tail = _series(inverse_square, 0, -1, 3 / 2, -15 / 4, 105 / 8, -945 / 16) / math.sqrt(math.pi)
    slope = 2 * near * table.erfcx(near) - 2 / math.sqrt(math.pi)
    return tail.where(is_far, slope).to(input.dtype)


def log_ndtr_slope(input: Tensor) -> Tensor:
    """The density over the share. Below 0 both vanish, and `erfcx` is their quotient."""
    x = input.double()
    is_low = x < 0
    low, high = x.where(is_low, 0), x.where(~is_low, 0)
    below = 2 / table.erfcx(low * -math.sqrt(0.5))
    above = (-0.5 * high * high).exp() / table.normal_cdf(high)
    return (below.where(is_low, above) / math.sqrt(2 * math.pi)).to(input.dtype)


def _i1_over_x(x: Tensor, is_scaled: bool) -> Tensor:
    is_small = x.abs() < 0.1
    small, large = x.where(is_small, 0), x.where(~is_small, 1)
    series = _series(small * small, 1 / 2, 1 / 16, 1 / 384, 1 / 18432, 1 / 1474560)
    if is_scaled:
        return (series * (-small.abs()).exp()).where(is_small, table.i1e(large) / large)
    return series.where(is_small, table.i1(large) / large)


def i1_slope(input: Tensor) -> Tensor:
    x = input.double()
    return (x.i0() - _i1_over_x(x, is_scaled=False)).to(input.dtype)


def i0e_slope(input: Tensor) -> Tensor:
    x = input.double()
    return (table.i1e(x) - x.sign() * table.i0e(x)).to(input.dtype)


def i1e_slope(input: Tensor) -> Tensor:
    x = input.double()
    return (table.i0e(x) - x.sign() * table.i1e(x) - _i1_over_x(x, is_scaled=True)).to(input.dtype)
