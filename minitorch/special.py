"""Special functions. Each works element by element, but for the softmaxes and `logsumexp`."""

import math

from minitorch.core.dtypes import Number
from minitorch.core.tensor import Tensor
from minitorch.ops import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    i0,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    polygamma,
    round,
    sinc,
    softmax,
    xlogy,
)
from minitorch.ops import igamma as gammainc
from minitorch.ops import igammac as gammaincc
from minitorch.ops import lgamma as gammaln
from minitorch.ops import mvlgamma as multigammaln
from minitorch.ops import sigmoid as expit
from minitorch.ops.declaration import declare
from minitorch.ops.gamma import as_floats
from minitorch.ops.generated import functions as table
from minitorch.ops.generated.functions import entr, erfcx, i0e, i1, i1e, log_ndtr, ndtri
from minitorch.ops.precision import widened

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc",
    "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma", "psi", "round", "sinc", "softmax",
    "xlog1py", "xlogy", "zeta",
]  # fmt: skip

psi = digamma


@declare("function, out")
def ndtr(input: Tensor) -> Tensor:
    """The share of the standard normal distribution that lies below x."""
    return table.normal_cdf(input)


@declare("function, out")
def xlog1py(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """input * log1p(other), but 0 where `input` is 0 and `other` is a number."""
    x, y = as_floats("xlog1py", input, other)
    is_void = (x == 0) & ((y <= -1) | (y == math.inf))
    return (widened(x) * widened(y).where(~is_void, 0).log1p()).to(x.dtype)


@declare("function, out")
def zeta(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """Hurwitz's zeta function: the sum of (k + other) ** -input over k = 0, 1, ...

    Only `other` has a gradient.
    """
    return table._zeta(*as_floats("zeta", input, other))
