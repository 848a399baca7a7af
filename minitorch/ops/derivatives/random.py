"""For the derivatives of random variates."""

from minitorch.core.tensor import Tensor

# Below exp(-40) the gamma distribution's CDF is x^alpha / gamma(alpha + 1), to the last bit.
_POWER_LAW_BELOW = -40


def log_gamma_variate_slope(alpha: Tensor, log_x: Tensor) -> Tensor:
    """d log(x) / d alpha, for the x that keeps its quantile: -(dCDF / d alpha) / (x density)."""
    anchor = log_x.clamp_min(_POWER_LAW_BELOW)
    x, step = anchor.exp(), 1e-5 * alpha.minimum(alpha.sqrt())
    falling = ((alpha - step).igamma(x) - (alpha + step).igamma(x)) / (2 * step)
    return falling * (x + alpha.lgamma() - alpha * anchor).exp() + (anchor - log_x) / alpha
