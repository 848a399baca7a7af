"""The DataLoader: a sampler's indices in, collated batches out."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from minitorch.core import gpu
from minitorch.core.generator import Generator
from minitorch.core.nested import call_on_leaves
from minitorch.utils.data._utils.collate import default_collate, default_convert
from minitorch.utils.data._utils.fetch import Fetcher, IterableFetcher, MapFetcher
from minitorch.utils.data._utils.worker import Reply
from minitorch.utils.data._utils.worker import get_worker_info as get_worker_info
from minitorch.utils.data.dataset import Dataset as Dataset
from minitorch.utils.data.dataset import IterableDataset
from minitorch.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed
from minitorch.utils.data.sampler import Sampler as Sampler

T_co = TypeVar("T_co", covariant=True)

_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


def _refuse(situation: str, **given: Any) -> None:
    if names := [name for name, is_given in given.items() if is_given]:
        raise ValueError(f"DataLoader: {' and '.join(names)} cannot be used with {situation}")


class DataLoader(Generic[T_co]):
    """Batches of a dataset, fetched here or in `num_workers` processes.

    The arguments are PyTorch's, and so is the order for a given seed.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if num_workers < 0 or timeout < 0 or (prefetch_factor is not None and prefetch_factor < 1):
            raise ValueError(
                "DataLoader: num_workers and timeout must not be negative and prefetch_factor must "
                f"be positive, but got {num_workers=}, {timeout=}, {prefetch_factor=}"
            )
        if num_workers == 0:
            _refuse(
                "num_workers=0",
                prefetch_factor=prefetch_factor,
                persistent_workers=persistent_workers,
                multiprocessing_context=multiprocessing_context,
            )
        elif prefetch_factor is None:
            prefetch_factor = 2
        if isinstance(multiprocessing_context, str):
            import multiprocessing

            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if isinstance(dataset, IterableDataset):
            _refuse("an IterableDataset", **ordering, batch_sampler=batch_sampler is not None)
        if batch_sampler is not None:
            _refuse("a batch_sampler", **ordering, batch_size=batch_size != 1, drop_last=drop_last)
            batch_size = None
        elif batch_size is None:
            _refuse("batch_size=None", drop_last=drop_last)

        if sampler is not None:
            _refuse("a sampler", shuffle=shuffle)
        elif isinstance(dataset, IterableDataset):
            sampler = _Endless()
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        else:
            sampler = SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.num_workers = num_workers
        self.collate_fn = collate_fn
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self._iterator: _MultiProcessingDataLoaderIter | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_iterator" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot be changed. Make a new DataLoader.")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        samples, size = len(self.dataset), self.batch_size or 1  # type: ignore[arg-type]
        return samples // size if self.drop_last else -(-samples // size)

    def __iter__(self) -> "_BaseDataLoaderIter":
        if self.num_workers == 0:
            return _SingleProcessDataLoaderIter(self)
        if not self.persistent_workers:
            return _MultiProcessingDataLoaderIter(self)
        if self._iterator is not None and self._iterator.pool.close.still_active():
            self._iterator.start_pass()
        else:
            self._iterator = _MultiProcessingDataLoaderIter(self)
        return self._iterator

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _fetcher(self) -> Fetcher:
        if isinstance(self.dataset, IterableDataset):
            return IterableFetcher(self.dataset, self.collate_fn, self.batch_size, self.drop_last)
        return MapFetcher(self.dataset, self.collate_fn, batched=self.batch_sampler is not None)


class _Endless(Sampler[None]):
    """Stands in for the indices of an iterable dataset."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class _BaseDataLoaderIter:
    """One pass over a DataLoader. It does not refer to the loader, which may refer to it."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._index_sampler = loader._index_sampler
        self._indices = iter(self._index_sampler)
        # Drawn without workers too, so that their number does not move the random stream.
        self._base_seed = draw_seed(loader.generator)
        self._pins = loader.pin_memory and not gpu.missing()

    def __iter__(self) -> "_BaseDataLoaderIter":
        return self

    def __next__(self) -> Any:
        batch = self._next_batch()
        return call_on_leaves(batch, "pin_memory") if self._pins else batch

    def _next_batch(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._index_sampler)


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._fetcher = loader._fetcher()
        self._fetcher.start()

    def _next_batch(self) -> Any:
        return self._fetcher.fetch(next(self._indices))


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """Deals the batches out in turn: each worker gets a new one when it delivers one."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        from minitorch.utils.data._utils.pool import WorkerPool  # multiprocessing loads slowly

        super().__init__(loader)
        self._timeout, self._in_order = loader.timeout, loader.in_order
        self._prefetch_factor = loader.prefetch_factor or 2
        self._persistent = loader.persistent_workers
        self.pool = WorkerPool(
            loader.multiprocessing_context,
            loader.num_workers,
            self._base_seed,
            loader._fetcher(),
            loader.worker_init_fn,
        )
        self.start_pass()

    def start_pass(self) -> None:
        with self._closing_on_failure():
            self.pool.start_pass(self._timeout)
            self._indices = iter(self._index_sampler)
            for worker in self.pool.workers * self._prefetch_factor:
                self._ask(worker)

    def _next_batch(self) -> Any:
        while self.pool.pending:
            with self._closing_on_failure():
                worker, reply, content = self.pool.receive(self._timeout, self._in_order)
                if reply is Reply.EXHAUSTED:
                    continue
                self._ask(worker)
            if reply is Reply.BATCH:
                return content
            try:
                raise content
            finally:
                del content  # its traceback holds this frame: the cycle would keep the workers
        if not self._persistent:
            self.pool.close()
        raise StopIteration

    def _ask(self, worker: Any) -> None:
        for indices in itertools.islice(self._indices, 1):
            self.pool.ask(worker, indices)

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """After a death, a timeout or Ctrl-C, requests and replies no longer pair up."""
        if not self.pool.close.still_active():
            raise RuntimeError("DataLoader: the workers were stopped. Start a new pass.")
        try:
            yield
        except BaseException:
            self.pool.abort()
            raise
