"""Moving a tensor into memory that other processes can share.

What this needs of `multiprocessing` loads slowly, so it loads on first use.
"""

import gc
import importlib
import sys
import weakref
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import Any

from minitorch.core.storage import Storage, element_strides
from minitorch.core.tensor import Tensor
from minitorch.ops.binding import method

# The tensors that the last search found, by the id of their storage.
_census: dict[int, list[weakref.ref[Tensor]]] = {}


def _with_subclasses(cls: type) -> Iterator[type]:
    yield cls
    subclass: type
    for subclass in cls.__subclasses__():
        yield from _with_subclasses(subclass)


def _take_census() -> None:
    """A list of each storage's tensors would cost every op, so ask the collector."""
    _census.clear()
    for x in gc.get_referrers(*_with_subclasses(Tensor)):
        if issubclass(type(x), Tensor) and hasattr(x, "_storage"):
            _census.setdefault(id(x._storage.owner), []).append(weakref.ref(x))


def _known_aliases(tensor: Tensor) -> list[Tensor]:
    owner = tensor._storage.owner
    found = [tensor, tensor._base, *(alias() for alias in _census.get(id(owner), ()))]
    return list({id(x): x for x in found if x is not None and x._storage.owner is owner}.values())


def _are_all(aliases: list[Tensor]) -> bool:
    """Whether only these tensors, and the storages of their `.data`, refer to their storage."""
    storages = {id(s): s for x in aliases for s in (x._storage, x._storage.owner)}
    references = sum(sys.getrefcount(storages[key]) - 2 for key in storages)  # less our own
    return references == len(aliases) + len(storages) - 1


def _aliases(tensor: Tensor) -> list[Tensor]:
    """Every tensor on the same storage. A search takes milliseconds, and is seldom needed."""
    if not _are_all(_known_aliases(tensor)):
        _take_census()
    return _known_aliases(tensor)


def _move(storage: Storage) -> None:
    from minitorch.ops import shared_memory

    old = storage.plain()
    storage._flat = shared_memory.copied(storage.flat())
    storage.buffer = storage.view(old.dtype, old.shape, element_strides(old), 0)


def can_move(tensor: Tensor) -> bool:
    """Whether a strided tensor's memory is its own to give up."""
    return type(tensor._storage.owner) is Storage


@method
def is_shared(self: Tensor) -> bool:
    """Whether other processes can share this tensor's memory."""
    from minitorch.ops import shared_memory

    return shared_memory.segment_of(self._storage.buffer) is not None


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move the storage, with all its views, into memory that child processes share.

    NumPy arrays that shared the old memory stay behind.
    """
    from minitorch.ops import shared_memory

    self._require_strided("share_memory_")
    if self.is_cuda or is_shared(self):
        return self
    if not can_move(self):
        raise RuntimeError("share_memory_: clone() a pinned tensor or part of a sparse one first")
    with shared_memory.lock:  # queues pickle on threads of their own
        if not is_shared(self):
            _move(self._storage.owner)
            for alias in _aliases(self):
                if alias._array is not None:
                    alias._array = alias._storage.view(alias.dtype.numpy, *alias._geometry())
    return self


class _PicklerWatch:
    """An import hook that teaches `multiprocessing` to send tensors as soon as it can pickle."""

    MODULE = "multiprocessing.reduction"

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.MODULE:
            return None
        spec: Any = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_teach(module: Any) -> None:
            load(module)
            importlib.import_module("minitorch.ops.sending")

        spec.loader.exec_module = load_and_teach
        return spec


if _PicklerWatch.MODULE in sys.modules:
    importlib.import_module("minitorch.ops.sending")
else:
    sys.meta_path.insert(0, _PicklerWatch())
