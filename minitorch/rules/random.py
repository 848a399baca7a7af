"""Random numbers. The distributions' parameters are values, which ops/checks/ looks at."""

from minitorch.core import devices, dtypes, specs
from minitorch.core.generator import Generator
from minitorch.core.specs import Spec


def randperm(n: int, generator: Generator | None, device: devices.device) -> Spec:
    return specs.dense((n,), dtypes.int64, device)


def dropout_mask(like: Spec, keep: float) -> Spec:
    return specs.like(like, order=specs.order_of(like))
