"""Random numbers. The distributions' parameters are values, which ops/checks/ looks at."""

from minitorch.core import devices, dtypes, shapes, specs
from minitorch.core.generator import Generator
from minitorch.core.specs import Spec


def bernoulli_each(self: Spec, p: Spec, generator: Generator | None) -> None:
    if not (p.dtype.is_floating_point and shapes.expands_to(p.shape, self.shape)):
        raise RuntimeError(f"bernoulli_: p must be floats that broadcast to {list(self.shape)}")


def randperm(n: int, generator: Generator | None, device: devices.device) -> Spec:
    return specs.dense((n,), dtypes.int64, device)


def dropout_mask(like: Spec, keep: float) -> Spec:
    return specs.like(like, order=specs.order_of(like))


def variates(first: Spec, *others: Spec | Generator | None) -> Spec:
    return specs.like(first)
