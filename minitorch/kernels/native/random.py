"""PyTorch's distributions, draw for draw. A tensor is filled in the order of its memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minitorch import _native
from minitorch.core import devices, dtypes, shapes
from minitorch.core.generator import Generator, default_generator, shortest_wait
from minitorch.kernels.drafts import Argument, Draft, Place

steps = _native.steps
# Fewer normal numbers than this are drawn in pairs, and more in groups.
NORMAL_GROUP = 16


def _stream(generator: Generator | None) -> Any:
    generator = generator or default_generator
    if generator.device is not devices.cpu:
        raise RuntimeError(
            f"a cpu tensor needs a cpu generator, but got one for {generator.device}"
        )
    return generator.stream


def _working(place: Place) -> dtypes.dtype:
    return dtypes.float64 if place.dtype is dtypes.float64 else dtypes.float32


def _memory_order(place: Place) -> shapes.Order:
    if place.spec.is_contiguous:
        return None
    return tuple(sorted(range(place.ndim), key=lambda dim: -place.strides[dim]))


@contextmanager
def _filling(plan: Draft, target: Place, dtype: dtypes.dtype) -> Iterator[Place]:
    """A dense place of `dtype` whose values end up in `target`."""
    order = _memory_order(target)
    if target.dtype is dtype and (
        not order or shapes.is_dense(target.shape, target.strides, order)
    ):
        yield target
    else:
        yield (dense := plan.temporary(target.shape, dtype, order))
        plan.copy(target, dense)


def uniform_(
    plan: Draft, self: Place, a: Argument, b: Argument, generator: Generator | None
) -> None:
    with _filling(plan, self, _working(self)) as dense:
        plan.add(steps.uniform(_stream(generator), dense, a, b, self.spec))


def normal_(
    plan: Draft, self: Place, mean: Argument, std: Argument, generator: Generator | None
) -> None:
    stream, count = _stream(generator), self.spec.numel
    in_groups = count >= NORMAL_GROUP and self.spec.is_contiguous
    with _filling(plan, self, _working(self) if in_groups else dtypes.float64) as dense:
        if not in_groups:
            plan.add(steps.normal_pairs(stream, dense, mean, std))
        elif (partial := count % NORMAL_GROUP) and self.dtype.itemsize == 2:
            # These draw nothing for the group that they redo.
            for first, size in ((0, count - partial), (count - NORMAL_GROUP, NORMAL_GROUP)):
                plan.add(steps.normal_groups(stream, dense.viewed((size,), (1,), first), mean, std))
        else:
            plan.add(steps.normal_groups(stream, dense, mean, std))


def exponential_(plan: Draft, self: Place, lambd: Argument, generator: Generator | None) -> None:
    shortest = shortest_wait(self.dtype.numpy)
    with _filling(plan, self, dtypes.float64) as dense:
        plan.add(steps.exponential(_stream(generator), dense, lambd, shortest))


def bernoulli_(plan: Draft, self: Place, p: Argument, generator: Generator | None) -> None:
    with _filling(plan, self, _working(self)) as dense:
        plan.add(steps.bernoulli(_stream(generator), dense, p, None))


def bernoulli_each_(plan: Draft, self: Place, p: Place, generator: Generator | None) -> None:
    """On a copy, so that a bad probability leaves the tensor as it is."""
    chances = plan.temporary(self.shape, _working(p), _memory_order(self))
    plan.copy(chances, p)
    plan.add(steps.bernoulli_each(_stream(generator), chances))
    plan.copy(self, chances)


def random_(
    plan: Draft, self: Place, low: Argument, high: Argument, generator: Generator | None
) -> None:
    with _filling(plan, self, dtypes.int64) as dense:
        plan.add(steps.integers(_stream(generator), dense, low, high))


def randperm(plan: Draft, n: int, generator: Generator | None, device: devices.device) -> None:
    plan.add(steps.permutation(_stream(generator), plan.result()))


def dropout_mask(plan: Draft, like: Place, keep: Argument) -> None:
    with _filling(plan, plan.result(), _working(like)) as dense:
        plan.add(steps.bernoulli(_stream(None), dense, keep, like.spec))


def _variates(step: Any, plan: Draft, generator: Generator | None, *parameters: Place) -> None:
    result = plan.result()
    dense = [plan.contiguous(place).viewed(result.shape, result.strides) for place in parameters]
    plan.add(step(_stream(generator), result, *dense))


def log_gamma_variates(plan: Draft, alpha: Place, generator: Generator | None) -> None:
    _variates(steps.log_gamma_variates, plan, generator, alpha)


def poisson(plan: Draft, rate: Place, generator: Generator | None) -> None:
    _variates(steps.poisson, plan, generator, rate)


def binomial(plan: Draft, count: Place, prob: Place, generator: Generator | None) -> None:
    _variates(steps.binomial, plan, generator, count, prob)
