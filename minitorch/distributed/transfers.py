"""Bytes on their way from one rank to another, outside any collective.

A header gives their label and their number, and the receiver sets memory aside only when it has
that, because Open MPI writes past the end of a receive that is too small. Receivers probe for
headers, and every wait gives them a turn: across machines, MPICH 5.0's `Irecv` from any source
never completes if the message came first.
"""

import threading
from typing import Any

import numpy as np

from minitorch.core import buffers

LABEL_BYTES = 256
LARGEST_MESSAGE = 1 << 30  # Open MPI counts bytes in a C int

_HEADER = np.dtype([("label", np.uint8, LABEL_BYTES), ("nbytes", np.int64)])
_unmatched: list["Incoming"] = []
_lock = threading.Lock()  # keeps a header and its messages together


def as_bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def messages(array: np.ndarray) -> list[np.ndarray]:
    """The bytes of a C-contiguous array, in pieces that any MPI can carry. None is empty."""
    data = as_bytes(array)
    return [data[i : i + LARGEST_MESSAGE] for i in range(0, data.size, LARGEST_MESSAGE)]


class Outgoing:
    """Starts sending a labelled array. It must live until it is done."""

    def __init__(self, comm: Any, peer: int, tag: int, label: np.ndarray, data: np.ndarray) -> None:
        parts = [as_bytes(np.array((label, data.nbytes), _HEADER)), *messages(data)]
        with _lock:
            self._requests = [comm.Isend(part, peer, tag) for part in parts]

    def is_done(self) -> bool:
        return all(request.Test() for request in self._requests)


class Incoming:
    """Listens for `peer`, or with None for any rank. It must live until it is done."""

    sender: int
    label: np.ndarray
    data: np.ndarray

    def __init__(self, mpi: Any, comm: Any, peer: int | None, tag: int) -> None:
        self._comm, self._tag, self._status = comm, tag, mpi.Status()
        self._peer = mpi.ANY_SOURCE if peer is None else peer
        self._senders = range(comm.size) if peer is None else [peer]
        self._requests: list[Any] | None = None
        with _lock:
            _unmatched.append(self)

    def is_done(self) -> bool:
        return self._requests is not None and all(request.Test() for request in self._requests)

    def stop_listening(self) -> None:
        with _lock:
            if self in _unmatched:
                _unmatched.remove(self)

    def _probe(self) -> bool:
        """Hand a header that has come to the oldest listener for it, which may be another one."""
        if not self._comm or not (found := self._comm.Improbe(self._peer, self._tag, self._status)):
            return False
        sender = self._status.source
        rivals = (x for x in _unmatched if x._comm is self._comm and x._tag == self._tag)
        next(x for x in rivals if sender in x._senders)._start(found, sender)
        return True

    def _start(self, found: Any, sender: int) -> None:
        _unmatched.remove(self)
        header = np.empty((), _HEADER)
        found.Recv(as_bytes(header))
        self.sender, self.label = sender, header["label"]
        self.data = buffers.empty((int(header["nbytes"]),), np.dtype(np.uint8))
        self._requests = [self._comm.Irecv(part, sender, self._tag) for part in messages(self.data)]


def match_all() -> None:
    """Start receiving whatever has come."""
    if not _unmatched:
        return
    with _lock:
        for listener in list(_unmatched):
            while listener._requests is None and listener._probe():
                pass
