"""Moving a tensor into memory that other processes can share."""

import gc

from minitorch.core.storage import Storage, element_strides
from minitorch.core.tensor import Tensor
from minitorch.ops.binding import method


def _aliases(storage: Storage) -> list[Tensor]:
    """Every tensor on `storage`. A list of them would cost each op, so ask the collector."""
    storages = [storage, *(x for x in gc.get_referrers(storage) if isinstance(x, Storage))]
    tensors = [x for x in gc.get_referrers(*storages) if isinstance(x, Tensor)]
    return [tensor for tensor in tensors if tensor._storage.owner is storage]


@method
def is_shared(self: Tensor) -> bool:
    """Whether other processes can share this tensor's memory."""
    from minitorch.ops import shared_memory

    return shared_memory.memory_of(self._storage.buffer) is not None


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move the storage, with all its views, into memory that child processes share.

    NumPy arrays that shared the old memory stay behind.
    """
    from minitorch.ops import shared_memory

    self._require_strided("share_memory_")
    storage = self._storage.owner
    if self.is_cuda or is_shared(self):
        return self
    if type(storage) is not Storage:
        raise RuntimeError("share_memory_: clone() a pinned tensor or part of a sparse one first")
    old = storage.plain()
    storage._flat = shared_memory.copied(storage.flat())
    storage.buffer = storage.view(old.dtype, old.shape, element_strides(old), 0)
    for alias in _aliases(storage):
        if alias._array is not None:
            alias._array = storage.view(alias.dtype.numpy, *alias._geometry())
    return self
