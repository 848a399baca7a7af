"""A set of ranks, and the order of the calls that they make together."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from minitorch.distributed.call import Call, Disagreement
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.job import Job
from minitorch.distributed.work import BackgroundWork, Work

TAGS = 1 << 14  # of each kind: collectives take the even MPI tags, `send` and `recv` the odd ones


class ProcessGroup:
    """Ranks that communicate. `init_process_group` and `new_group` make them."""

    def __init__(
        self, job: Job, comm: Any, ranks: Sequence[int], backend: str, timeout: float, tag: int = 0
    ) -> None:
        self.job, self.comm, self.backend, self.timeout, self.tag = job, comm, backend, timeout, tag
        self.ranks = list(ranks)
        self.addresses = {rank: index for index, rank in enumerate(ranks)}
        self._lanes = itertools.cycle(range(2, 2 * TAGS, 2))
        # MPI moves nothing unless someone polls it, so asynchronous calls get a thread.
        self._thread = futures.ThreadPoolExecutor(1, "minitorch-collectives")
        self._latest: futures.Future[Any] | None = None
        self._turn = threading.Lock()
        self._failure: str | None = None

    def rank(self) -> int:
        """This process's rank within the group."""
        return self.addresses[self.job.rank]

    def size(self) -> int:
        """The number of ranks in the group."""
        return len(self.ranks)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ProcessGroup":
        return self

    def run(
        self,
        what: str,
        body: Callable[[Call], Any] | None = None,
        among: Sequence[int] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Once earlier calls are done and the members agree on `what`, return `body(call)`.

        The members are the whole group, or the global ranks in `among`.
        """
        if self._latest and not self._latest.done():
            futures.wait([self._latest])
        return self._run(what, body, among, timeout)

    def start(
        self, what: str, body: Callable[[Call], Any] | None = None, timeout: float | None = None
    ) -> Work:
        """Like `run`, in the background."""
        self._latest = self._thread.submit(self._run, what, body, None, timeout)
        return BackgroundWork(what, self._latest)

    def subgroup(
        self, name: str, ranks: Sequence[int], backend: str, timeout: float
    ) -> "ProcessGroup":
        """A new group of some global ranks, which alone take part in making it."""

        def create(call: Call) -> Any:
            return self.comm.Create_group(self.comm.group.Incl(call.addresses))

        comm = self.run(f"{name}(ranks={list(ranks)})", create, among=ranks, timeout=timeout)
        return ProcessGroup(self.job, comm, ranks, backend, timeout)

    def lane(self, what: str) -> "ProcessGroup":
        """The same ranks, for calls that need not keep their order with this group's."""
        tag = self.run(what, lambda call: next(self._lanes))
        return ProcessGroup(self.job, self.comm, self.ranks, self.backend, self.timeout, tag)

    def close(self) -> None:
        """Free the communicator. This never blocks, for it may run on the way out of a failure."""
        self._thread.shutdown(wait=False)
        if not self._latest or self._latest.done():
            self.comm.Free()

    def _run(
        self,
        what: str,
        body: Callable[[Call], Any] | None,
        among: Sequence[int] | None,
        timeout: float | None,
    ) -> Any:
        addresses = self.addresses if among is None else {r: self.addresses[r] for r in among}
        call = Call(self.job, self.comm, self.tag, addresses, what, timeout or self.timeout)
        with self._turn:
            if not self.comm:
                raise ValueError(f"{what}: its process group has been destroyed")
            if self._failure:
                raise DistBackendError(f"{what}: the group is out of step since {self._failure}")
            try:
                call.agree()
                return body(call) if body else None
            except Disagreement:
                raise
            except BaseException:
                self._failure = f"{what} failed"  # its messages may yet arrive
                raise
