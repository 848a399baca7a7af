"""Receives from any rank. They probe for their message, and every wait gives them a turn.

Across machines, MPICH 5.0's `Irecv` from any source never completes if the message came first.
"""

import threading
from typing import Any

import numpy as np

_unmatched: list["Listener"] = []
_lock = threading.Lock()


class Listener:
    """Stands in for an MPI request."""

    def __init__(self, comm: Any, buffer: np.ndarray, tag: int) -> None:
        self.comm, self.buffer, self.tag = comm, buffer, tag
        self.request: Any = None
        _unmatched.append(self)

    def Test(self, status: Any) -> bool:
        match_all()
        return self.request is not None and self.request.Test(status)

    def Cancel(self) -> None:
        with _lock:
            if self.request is None:
                _unmatched.remove(self)


def match_all() -> None:
    """Start receiving whatever has come. Of listeners for the same thing, the oldest is first."""
    with _lock:
        silent = []
        for listener in list(_unmatched):
            comm, tag = listener.comm, listener.tag
            if comm and (comm, tag) not in silent and (message := comm.Improbe(tag=tag)):
                listener.request = message.Irecv(listener.buffer)
                _unmatched.remove(listener)
            else:
                silent.append((comm, tag))
