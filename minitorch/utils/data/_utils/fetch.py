"""Reading batches from a dataset, in whichever process."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from minitorch.utils.data._utils import batch_forms, collate

stopping = threading.Event()  # set in a worker whose loader wants no more


def _until_stopped(items: Iterable[Any]) -> Iterator[Any]:
    """A worker leaves between two samples, for a whole batch may take too long to wait for."""
    for item in items:
        yield item
        if stopping.is_set():
            raise SystemExit


def fetch_samples(dataset: Any, indices: Any) -> Any:
    """The samples at `indices`, in one call if the dataset offers `__getitems__`."""
    if getitems := getattr(dataset, "__getitems__", None):
        return getitems(indices)
    return [dataset[index] for index in _until_stopped(indices)]


def fetch_at_once(dataset: Any, indices: Any) -> Any:
    """What `default_collate` would make of the samples, or None if that takes several steps."""
    form = batch_forms.find(dataset, "__getitem__", "__getitems__")
    if form is None or not isinstance(indices, list) or set(map(type, indices)) != {int}:
        return None
    return form(dataset, np.array(indices))


class MapFetcher:
    """Looks up a list of indices, or without batching one index, and collates what it finds."""

    def __init__(self, dataset: Any, collate_fn: Callable[[Any], Any], batched: bool) -> None:
        self.dataset, self.collate_fn, self.batched = dataset, collate_fn, batched

    def start(self) -> None:
        """Begin a pass over the dataset."""
        self.at_once = (
            self.collate_fn is collate.default_collate
            and collate.default_collate_fn_map == collate.BUILT_IN
        )

    def fetch(self, indices: Any) -> Any:
        if not self.batched:
            return self.collate_fn(self.dataset[indices])
        if self.at_once and (batch := fetch_at_once(self.dataset, indices)) is not None:
            return batch
        return self.collate_fn(fetch_samples(self.dataset, indices))


class IterableFetcher:
    """Collates the next samples of an iterable dataset, and raises StopIteration at its end."""

    def __init__(
        self, dataset: Any, collate_fn: Callable[[Any], Any], size: int | None, drop_last: bool
    ) -> None:
        self.dataset, self.collate_fn = dataset, collate_fn
        self.size, self.drop_last = size, drop_last

    def start(self) -> None:
        """Begin a pass over the dataset."""
        # Through a chain, an iterator that has ended once is never asked again.
        self.samples: Iterator[Any] = itertools.chain(iter(self.dataset))

    def fetch(self, indices: None) -> Any:
        if self.size is None:
            return self.collate_fn(next(self.samples))
        samples = list(_until_stopped(itertools.islice(self.samples, self.size)))
        if len(samples) < (self.size if self.drop_last else 1):
            raise StopIteration
        return self.collate_fn(samples)


Fetcher = MapFetcher | IterableFetcher
