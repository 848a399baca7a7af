"""Random numbers from distributions beyond the uniform and the normal. They compute in float64."""

import math

from minitorch.core import dtypes, shapes
from minitorch.core.generator import Generator
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import empty_like, empty_strided
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import require_float
from minitorch.ops.shape import broadcast_tensors

__all__ = ["binomial", "poisson"]


def _floats(op: str, input: Tensor) -> Tensor:
    dtypes.require(op, arguments.tensor(op, "input", input).dtype, "float")
    return input


@declare("function")
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """For each rate in `input`, a count from the Poisson distribution, in the same dtype."""
    table._require_within(_floats("poisson", input), 0.0, math.inf, "poisson")
    return table._poisson(input.double(), generator).to(input.dtype)


@declare("function")
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The successes in `count` trials at probability `prob`: floats of one dtype that broadcast."""
    count, prob = broadcast_tensors(count, prob)
    if not (count.is_floating_point() and prob.is_floating_point()):
        raise ValueError(
            f"binomial needs floats, not {count.dtype} and {prob.dtype}. Use .float()."
        )
    if count.dtype is not prob.dtype or count.device != prob.device:
        raise RuntimeError(
            f"binomial: count is {count.dtype} on {count.device}, but prob is {prob.dtype} on "
            f"{prob.device}. Convert one."
        )
    return table._binomial(count.double(), prob.double(), generator).to(count.dtype)


@declare("function")
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive draws from the gamma distributions of shape `input`, differentiable in it."""
    logarithms = table._log_gamma_variates(_floats("_standard_gamma", input).double(), generator)
    return logarithms.exp().clamp_min(dtypes.finfo(input.dtype).tiny).to(input.dtype)


@declare("function")
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Draws from the Dirichlet distributions whose concentrations lie along the last dimension."""
    logarithms = table._log_gamma_variates(_floats("_sample_dirichlet", input).double(), generator)
    limits = dtypes.finfo(input.dtype)
    return logarithms.softmax(-1).clamp(limits.tiny, 1 - limits.eps / 2).to(input.dtype)


def _uniform_like(self: Tensor, generator: Generator | None) -> Tensor:
    return empty_like(self, dtype=dtypes.float64).uniform_(generator=generator)


@declare("method")
def cauchy_(
    self: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers from the Cauchy distribution whose quartiles are median +- sigma."""
    require_float("cauchy_", self)
    if not sigma > 0:
        raise RuntimeError(f"cauchy_: expected sigma > 0.0, but got {sigma}")
    return self.copy_(median + sigma * (math.pi * (_uniform_like(self, generator) - 0.5)).tan())


@declare("method")
def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the numbers of trials, 1 or more, up to the first success at probability `p`."""
    dtypes.require("geometric_", self.dtype, "numeric")
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_: expected p to be in (0, 1), but got {p}")
    uniform = _uniform_like(self, generator).clamp_min(2.0**-54)
    return self.copy_((uniform.log() / math.log1p(-p)).ceil())


@declare("method")
def log_normal_(
    self: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithms are normal, with this mean and standard deviation."""
    dtypes.require("log_normal_", self.dtype, "float")
    if not std > 0:
        raise RuntimeError(f"log_normal_: expected std > 0.0, but got {std}")
    # With gaps between its elements, a tensor gets its numbers pair by pair, as PyTorch's are here.
    strides = tuple(2 * stride for stride in shapes.dense_strides(self._shape, self._order()))
    spaced = empty_strided(self._shape, strides, dtype=dtypes.float64, device=self.device)
    return self.copy_(spaced.normal_(mean, std, generator=generator).exp())
