"""Handles on calls that finish later."""

import queue
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from datetime import timedelta
from typing import Any

from minitorch.distributed.errors import DistBackendError


def seconds(name: str, timeout: timedelta | None, default: float) -> float:
    if timeout is not None and not isinstance(timeout, timedelta):
        raise TypeError(f"{name}: timeout must be a datetime.timedelta, not {timeout!r}")
    return timeout.total_seconds() if timeout else default


class Work:
    """A call in progress. Leave its tensors alone until `wait` has returned."""

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the call has finished, and raise its error if it had one."""
        raise NotImplementedError

    def is_completed(self) -> bool:
        """Whether the call has finished."""
        raise NotImplementedError


class Background:
    """Runs calls in order on a thread, since MPI moves nothing unless someone polls it.

    Unlike an executor's, the thread does not keep a failing rank from ending the job.
    """

    def __init__(self) -> None:
        self.held_up: set[int] = set()  # the threads that are waiting for a call
        self._latest: futures.Future[Any] | None = None
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def start(self, what: str, call: Callable[[], Any]) -> Work:
        if self._latest is None:
            threading.Thread(
                None, _serve, "minitorch-collectives", [self._calls], daemon=True
            ).start()
            weakref.finalize(self, self._calls.put, None)
        future: futures.Future[Any] = futures.Future()
        self._latest = future
        self._calls.put((call, future))
        return _BackgroundWork(what, future, self)

    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def settle(self, timeout: float | None) -> None:
        if self._latest and self.is_busy():
            futures.wait([self._latest], timeout)


def _serve(calls: queue.SimpleQueue[Any]) -> None:
    while entry := calls.get():
        call, future = entry
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
        del entry, call, future  # they hold the group and the tensors


class _BackgroundWork(Work):
    def __init__(self, what: str, future: futures.Future[Any], background: Background) -> None:
        self._what, self._future, self._held_up = what, future, background.held_up

    def wait(self, timeout: timedelta | None = None) -> bool:
        limit = seconds("wait", timeout, 0) or None
        self._held_up.add(threading.get_ident())
        try:
            self._future.result(limit)
        except TimeoutError:
            raise DistBackendError(f"the wait for {self._what} timed out after {limit} s") from None
        finally:
            self._held_up.discard(threading.get_ident())
        return True

    def is_completed(self) -> bool:
        return self._future.done()
