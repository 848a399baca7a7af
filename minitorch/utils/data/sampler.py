"""Samplers: the order in which a dataset is read. They draw as PyTorch's do, and as late."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.generator import Generator

T_co = TypeVar("T_co", covariant=True)

_DRAWS_AT_ONCE = 32  # PyTorch's number: it shows when a sampler shares its generator
_idle_generators: list[Generator] = []


def draw_seed(generator: Generator | None = None) -> int:
    """A seed for another generator."""
    return int(ops.empty((), dtype=dtypes.int64, device="cpu").random_(generator=generator))


def _require_count(owner: Any, name: str, value: Any) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(
            f"{type(owner).__name__}: {name} should be a positive integer, but got {name}={value!r}"
        )


def _require_flag(owner: Any, name: str, value: Any, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{type(owner).__name__}: {name} should be True or False, but got {value!r}")


class Sampler(Generic[T_co]):
    """An order of indices. Subclasses define `__iter__`, and `__len__` if it is known."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """`data_source` is ignored: older subclasses pass it."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices: from one shuffle after another, or drawn with replacement."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _require_flag(self, "replacement", replacement, TypeError)
        _require_count(self, "num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        """How many indices a pass gives: by default, as many as the dataset has now."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator:
            yield from self._draw(self.generator)
            return
        # A plan holds on to its generator, so a new one for each pass would fill the gate's cache.
        try:
            generator = _idle_generators.pop()
        except IndexError:
            generator = Generator()
        try:
            yield from self._draw(generator.manual_seed(draw_seed()))
        finally:
            _idle_generators.append(generator)

    def _draw(self, generator: Generator) -> Iterator[int]:
        size = len(self.data_source)
        step = _DRAWS_AT_ONCE if self.replacement else size
        # A last round that gives nothing still shuffles, which moves a caller's generator.
        for left in range(self.num_samples, -1, -step):
            if self.replacement:
                yield from ops.randint(
                    size, (min(left, step),), generator=generator, device="cpu"
                ).tolist()
            elif left or self.generator:
                yield from ops.randperm(size, generator=generator, device="cpu")[:left].tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        order = ops.randperm(len(self.indices), generator=self.generator, device="cpu")
        for position in order.tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _require_count(self, "num_samples", num_samples)
        _require_flag(self, "replacement", replacement)
        self.weights = ops.as_tensor(weights, dtypes.float64, getattr(weights, "device", "cpu"))
        if self.weights.ndim != 1:
            raise ValueError(
                f"WeightedRandomSampler: weights must be 1-D, got shape {list(self.weights.shape)}"
            )
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from ops.multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _require_count(self, "batch_size", batch_size)
        _require_flag(self, "drop_last", drop_last)
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)
