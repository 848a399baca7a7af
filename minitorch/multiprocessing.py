"""The standard `multiprocessing`, and a `spawn` whose workers can be the ranks of an MPI job."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing import *  # noqa: F403
from multiprocessing import connection
from typing import Any

from minitorch.distributed import exits, job
from minitorch.distributed.seats import Seats, take_seat

_JOINING = "joining"  # a worker's report that it is entering init_process_group
_sharing_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """PyTorch's names. Under both, tensors are shared and few descriptors are held."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """The name that was last set."""
    return _sharing_strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Record one of `get_all_sharing_strategies()`. They work alike."""
    global _sharing_strategy
    if new_strategy not in (known := get_all_sharing_strategies()):
        raise ValueError(f"set_sharing_strategy: {new_strategy!r} is not one of {sorted(known)}")
    _sharing_strategy = new_strategy


class ProcessException(Exception):
    """A worker of `spawn` failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg, error_index, error_pid)
        self.msg, self.error_index, self.pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """A worker raised an exception. The message holds its traceback."""


class ProcessExitedException(ProcessException):
    """A worker exited with an error status, or was killed."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.args += (exit_code, signal_name)
        self.exit_code, self.signal_name = exit_code, signal_name


def _die_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _work(
    fn: Callable[..., Any], index: int, size: int, args: Sequence[Any], line: Any, reports: Any
) -> None:
    def find_place(timeout: float) -> None:
        if size > 1 and "mpi4py.MPI" in sys.modules:
            raise RuntimeError(
                "init_process_group: this worker of spawn has imported mpi4py.MPI, which started "
                "MPI as a world of one. Import it after init_process_group."
            )
        reports.send(_JOINING)
        take_seat(line, size, timeout)

    threading.Thread(target=_die_with_parent, daemon=True).start()
    job.find_place = find_place
    status = 0
    try:
        fn(index, *args)
    except SystemExit as exit:
        if status := exits.exit_status(exit.code):
            traceback.print_exc()
    except BaseException:
        reports.send(traceback.format_exc())
        status = 1
    if status:  # without the goodbye, which would wait for ranks that wait for this one
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    job.leave()


class ProcessContext:
    """The running workers of `spawn`."""

    def __init__(self, seats: Seats) -> None:
        self.processes: list[Any] = []
        self._reports: dict[Any, int] = {}  # the worker's index, by its pipe
        self._running: dict[Any, int] = {}  # and by its sentinel
        self._joining: set[int] = set()
        self._tracebacks: dict[int, str] = {}
        self._seats = seats

    def pids(self) -> list[int]:
        """The workers' process ids."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for news, and say whether all have ended. If one failed, end the rest and raise."""
        ready = connection.wait([*self._reports, *self._running], timeout) if self._running else []
        self._read_reports()
        for sentinel in self._running.keys() & ready:
            self.processes[self._running.pop(sentinel)].join()
        failure = self._failure()
        if failure or not self._running:
            self._end_all(grace_period or 0)
        if failure:
            raise failure
        return not self._running

    def _add(self, process: Any, reports: Any) -> None:
        self._reports[reports] = self._running[process.sentinel] = len(self.processes)
        self.processes.append(process)

    def _read_reports(self) -> None:
        while ready := connection.wait(list(self._reports), 0):
            pipe: Any = ready[0]
            try:
                report = pipe.recv()
            except EOFError:
                del self._reports[pipe]
                continue
            if report == _JOINING:
                self._joining.add(self._reports[pipe])
            else:
                self._tracebacks[self._reports[pipe]] = report

    def _failure(self) -> ProcessException | None:
        for index, process in enumerate(self.processes):
            if process.sentinel in self._running:
                continue
            who, status = (index, process.pid), process.exitcode
            if text := self._tracebacks.get(index):
                return ProcessRaisedException(f"process {index} raised an error:\n{text}", *who)
            if status:
                name = signal.Signals(-status).name if status < 0 else None
                how = f"signal {name}" if name else f"exit code {status}"
                message = f"process {index} terminated with {how}"
                return ProcessExitedException(message, *who, status, name)
            if self._joining and index not in self._joining:
                message = f"process {index} ended, but others wait for it in init_process_group"
                return ProcessExitedException(message, *who, status)
        return None

    def _end_all(self, grace_period: float) -> None:
        for patience, ending in ((grace_period, "terminate"), (grace_period or 5, "kill")):
            deadline = time.monotonic() + patience
            for process in self.processes:
                process.join(max(0, deadline - time.monotonic()))
                getattr(process, ending)()
        for process in self.processes:
            process.join()
        self._running.clear()
        self._seats.close()


def spawn(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(i, *args)` in `nprocs` new processes, of which number i can join as rank i.

    Wait for them, or with `join=False` return their context. Only `init_process_group` needs MPI.
    """
    context: Any = multiprocessing.get_context(start_method)
    seats = Seats()
    workers = ProcessContext(seats)
    try:
        for index in range(nprocs):
            ours, theirs = context.Pipe(duplex=False)
            our_line, their_line = context.Pipe()
            seats.lines.append(our_line)
            arguments = (fn, index, nprocs, args, their_line, theirs)
            process = context.Process(target=_work, args=arguments, daemon=daemon)
            with theirs, their_line:
                process.start()
            workers._add(process, ours)
        seats.open()
        while join and not workers.join():
            pass
    except BaseException:
        workers._end_all(0)
        raise
    return None if join else workers


start_processes = spawn
