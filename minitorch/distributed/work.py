"""Handles on calls that finish later."""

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


class BackgroundWork(Work):
    """A collective on its group's thread."""

    def __init__(self, what: str, future: futures.Future[Any]) -> None:
        self._what, self._future = what, future

    def wait(self, timeout: timedelta | None = None) -> bool:
        limit = seconds("wait", timeout, 0) or None
        try:
            self._future.result(limit)
        except TimeoutError:
            raise DistBackendError(f"the wait for {self._what} timed out after {limit} s") from None
        return True

    def is_completed(self) -> bool:
        return self._future.done()
