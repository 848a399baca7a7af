"""Moving a tensor into memory that other processes can share.

What this needs of `multiprocessing` loads slowly, so it loads on first use.
"""

import importlib
import sys
from importlib.machinery import PathFinder
from typing import Any

from minitorch.core.buffers import Coo
from minitorch.core.tensor import Tensor, whole_storage
from minitorch.ops.declaration import declare


def can_move(tensor: Tensor) -> bool:
    """Whether a strided tensor's memory is its own to give up."""
    is_part = isinstance(tensor._version_counter.buffer, Coo)
    return tensor.is_cpu and not tensor.is_pinned() and not is_part


@declare("method", pure=False)
def is_shared(self: Tensor) -> bool:
    """Whether other processes can share this tensor's memory."""
    from minitorch.ops import shared_memory

    return shared_memory.segment_of(self._storage.keeper) is not None


@declare("method", pure=False)
def share_memory_(self: Tensor) -> Tensor:
    """Move the storage, with all its views, into memory that child processes share.

    NumPy arrays that shared the old memory stay behind.
    """
    from minitorch.ops import shared_memory

    self._require_strided("share_memory_")
    if not self.is_cpu or is_shared(self):
        return self
    if not can_move(self):
        raise RuntimeError("share_memory_: clone() a pinned tensor or part of a sparse one first")
    with shared_memory.lock:  # queues pickle on threads of their own
        if not is_shared(self):
            self._storage.hold(shared_memory.copied(whole_storage(self)._plain_array()))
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
