"""How `multiprocessing` passes tensors on: it moves them into shared memory, and names that.

`pickle` and `save` go on copying the values.
"""

import multiprocessing
import os
import socket
import sys
import threading
from multiprocessing import reduction
from typing import Any

import numpy as np

from minitorch.core import devices, dtypes, specs
from minitorch.core.layouts import strided
from minitorch.core.shapes import Geometry
from minitorch.core.sockets import private_server
from minitorch.core.storage import Storage
from minitorch.core.tensor import Tensor, from_storage
from minitorch.ops import keeper, pickling, shared_memory, sharing
from minitorch.ops.shared_memory import Segment


class _Keeper:
    """This process's keeper, which starts when it is first needed."""

    def __init__(self) -> None:
        self._address, self._lifeline, self._lock = "", -1, threading.Lock()

    def address(self) -> str:
        with self._lock:
            self._address = self._address or self._start()
        return self._address

    def leave_to_the_parent(self) -> None:
        if self._address:
            os.close(self._lifeline)
        self._address, self._lock = "", threading.Lock()

    def _start(self) -> str:
        parent = multiprocessing.parent_process()
        command = [sys.executable, "-I", "-S", keeper.__file__, str(parent.pid if parent else 0)]
        theirs, self._lifeline = os.pipe()
        with open(theirs), private_server() as door:
            streams = [
                (os.POSIX_SPAWN_DUP2, theirs, 0),
                (os.POSIX_SPAWN_DUP2, door.fileno(), 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ]
            # In a group of its own, Ctrl-C does not keep it from clearing up.
            os.posix_spawn(sys.executable, command, os.environ, file_actions=streams, setpgroup=0)
            return str(door.getsockname())


_keeper = _Keeper()
os.register_at_fork(after_in_child=_keeper.leave_to_the_parent)


def _ask(address: str, name: bytes, descriptors: list[int]) -> list[int]:
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(None)  # whatever default the program has set
        line.connect(address)
        socket.send_fds(line, [name], descriptors)
        answer, descriptors, flags, _ = socket.recv_fds(line, 1, 1)
    if not answer or flags & socket.MSG_CTRUNC:
        raise OSError("it was received before, or too many files are open")
    return descriptors


def _send_segment(segment: Segment) -> Any:
    segment.keep_filling()
    _ask(_keeper.address(), segment.name, [segment.descriptor])
    return _receive_segment, (_keeper.address(), segment.name)


def _receive_segment(address: str, name: bytes) -> Segment:
    known = shared_memory.segments.get(name)
    try:
        [descriptor] = _ask(address, name, [])
    except OSError as error:
        if known:
            return known
        raise RuntimeError(
            f"cannot receive a tensor's shared memory: {error}. It can be received once, on the "
            "sender's machine, while the sender or its parent lives. To send the values instead, "
            "send pickle.dumps(tensor)."
        ) from None
    if known:
        os.close(descriptor)
        return known
    os.set_inheritable(descriptor, False)
    return Segment(name, descriptor)


def _send_storage(storage: Storage) -> Any:
    """Pickling meets each storage once, so tensors that share one arrive sharing one."""
    segment = shared_memory.segment_of(storage.keeper)
    assert segment is not None
    return _receive_storage, (
        segment,
        storage.address - segment.address if storage.bytes else 0,
        storage.bytes,
    )


def _receive_storage(segment: Segment, offset: int, length: int) -> Storage:
    return Storage(segment.vector(offset, length, np.dtype(np.uint8)))


def _send_tensor(tensor: Tensor) -> Any:
    """A Parameter, or a tensor with attributes, pickles as a bare tensor and the rest."""
    if not (pickling.is_bare(tensor) and tensor.layout is strided and sharing.can_move(tensor)):
        return tensor.__reduce_ex__(2)
    sharing.share_memory_(tensor)
    return _receive_tensor, (tensor._storage, tensor.dtype, tensor._geometry())


def _receive_tensor(storage: Storage, dtype: dtypes.dtype, geometry: Geometry) -> Tensor:
    return from_storage(specs.dense((0,), dtype, devices.cpu), storage)._view(*geometry)


reduction.register(Segment, _send_segment)
reduction.register(Storage, _send_storage)
reduction.register(Tensor, _send_tensor)
