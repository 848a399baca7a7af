"""Rejection sampling for tensors on the GPU: the CPU draws, from a stream that the GPU's seeds."""

from collections.abc import Callable

from minitorch.core import dtypes
from minitorch.core.generator import Generator
from minitorch.core.tensor import Tensor
from minitorch.ops.generated import functions as table


def _on_host(op: Callable[..., Tensor], generator: Generator | None, *parameters: Tensor) -> Tensor:
    seed = parameters[0].new_empty((), dtype=dtypes.int64).random_(generator=generator)
    drawn = op(*[parameter.cpu() for parameter in parameters], Generator().manual_seed(int(seed)))
    return drawn.to(parameters[0].device)


def poisson(rate: Tensor, generator: Generator | None) -> Tensor:
    return _on_host(table._poisson, generator, rate)


def binomial(count: Tensor, prob: Tensor, generator: Generator | None) -> Tensor:
    return _on_host(table._binomial, generator, count, prob)


def log_gamma_variates(alpha: Tensor, generator: Generator | None) -> Tensor:
    return _on_host(table._log_gamma_variates, generator, alpha)
