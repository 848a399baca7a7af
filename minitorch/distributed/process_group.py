"""A set of ranks, and the order of the calls that they make together."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from minitorch.distributed.call import Call, Disagreement
from minitorch.distributed.errors import DistBackendError
from minitorch.distributed.job import Job
from minitorch.distributed.work import Background, Work

TAGS = 1 << 14  # of each kind: collectives take the even MPI tags, `send` and `recv` the odd ones


class Gate(NamedTuple):
    """Marks a group whose calls block the other members, and come from one `thread` on this rank.

    While that thread waits elsewhere for a member that has begun such a call, neither can go on.
    """

    what: str
    thread: int


class ProcessGroup:
    """Ranks that communicate. `init_process_group` and `new_group` make them."""

    def __init__(
        self, job: Job, comm: Any, ranks: Sequence[int], backend: str, timeout: float, tag: int = 0
    ) -> None:
        self.job, self.comm, self.backend, self.timeout, self.tag = job, comm, backend, timeout, tag
        self.ranks = list(ranks)
        self.addresses = {rank: index for index, rank in enumerate(ranks)}
        self._lanes = itertools.cycle(range(2, 2 * TAGS, 2))
        self.gate: Gate | None = None
        self.calls = 0  # how many the whole group has been asked to make
        self._background = Background()
        self._turn = threading.Lock()
        self._failure: str | None = None
        job.add_group(self)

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
        self.calls += among is None
        self._background.held_up.add(threading.get_ident())
        try:
            self.settle()
            return self._run(what, body, among, timeout)
        finally:
            self._background.held_up.discard(threading.get_ident())

    def start(
        self, what: str, body: Callable[[Call], Any] | None = None, timeout: float | None = None
    ) -> Work:
        """Like `run`, in the background."""
        self.calls += 1
        return self._background.start(what, lambda: self._run(what, body, None, timeout))

    def is_busy(self) -> bool:
        """Whether a call is still running in the background."""
        return self._background.is_busy()

    def settle(self, timeout: float | None = None) -> None:
        """Wait until the calls in the background have finished or failed, or for `timeout`."""
        self._background.settle(timeout)

    def callers(self) -> list[int]:
        """The global ranks that have begun a call which this rank has not."""
        comm, members = self.comm, self.addresses.items()
        return [rank for rank, address in members if comm and comm.Iprobe(address, self.tag)]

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
        lanes = [group for group in self.job.groups() if group.comm is self.comm]
        if not any(lane.is_busy() for lane in lanes):
            self.comm.Free()

    def _run(
        self,
        what: str,
        body: Callable[[Call], Any] | None,
        among: Sequence[int] | None,
        timeout: float | None,
    ) -> Any:
        addresses = self.addresses if among is None else {r: self.addresses[r] for r in among}
        limit, held_up = timeout or self.timeout, self._background.held_up
        call = Call(self.job, self.comm, self.tag, addresses, what, limit, held_up)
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
