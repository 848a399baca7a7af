"""The parent's side of the worker processes: starting, asking, listening and stopping."""

import collections
import contextlib
import dataclasses
import multiprocessing
import multiprocessing.connection
import multiprocessing.util
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from minitorch.utils.data._utils.fetch import Fetcher
from minitorch.utils.data._utils.worker import Reply, WorkerInfo, work

GRACE_SECONDS = 5.0  # for each worker and once more, to finish their samples before they are killed
HURRIED_SECONDS = 1.0  # the same after a death, a timeout or Ctrl-C


@dataclasses.dataclass(eq=False)
class Worker:
    process: Any
    connection: multiprocessing.connection.Connection
    starts_pass: bool = True


def _stop(workers: list[Worker], seconds: float) -> None:
    try:
        for worker in workers:
            with contextlib.suppress(OSError):
                os.set_blocking(worker.connection.fileno(), False)
                worker.connection.send_bytes(b"")
        deadline = time.monotonic() + seconds
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.join()
            worker.connection.close()
        workers.clear()


def _death(worker: Worker) -> RuntimeError:
    worker.process.join(HURRIED_SECONDS)
    code = worker.process.exitcode
    cause = f"with exit code {code}"
    if code is not None and code < 0:
        cause = f"from signal {-code} ({signal.strsignal(-code)})"
    return RuntimeError(
        f"DataLoader worker (pid {worker.process.pid}) exited unexpectedly {cause}. "
        "With num_workers=0 the cause shows in this process."
    )


def _default_context() -> Any:
    """Python 3.14 no longer forks by default, which breaks scripts with no `__main__` guard."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return multiprocessing.get_context(chosen or ("fork" if sys.platform == "linux" else None))


class WorkerPool:
    """Worker processes that live until `close()`, or until nothing refers to the pool."""

    def __init__(
        self,
        context: Any,
        count: int,
        base_seed: int,
        fetcher: Fetcher,
        worker_init_fn: Callable[[int], Any] | None,
    ) -> None:
        self.workers: list[Worker] = []
        self.pending: collections.deque[Worker] = collections.deque()  # in the order of asking
        # Unlike weakref's, this one runs before multiprocessing ends the workers at exit.
        self.close = multiprocessing.util.Finalize(
            self, _stop, (self.workers, GRACE_SECONDS * (count + 1)), exitpriority=0
        )
        context = context or _default_context()
        try:
            for index in range(count):
                ours, theirs = context.Pipe()
                info = WorkerInfo(index, count, base_seed + index, fetcher.dataset)
                arguments = theirs, info, fetcher, worker_init_fn
                process = context.Process(target=work, args=arguments, daemon=True)
                with theirs:  # once only the worker holds its end, its death ends any read
                    process.start()
                self.workers.append(Worker(process, ours))
        except BaseException:
            self.close()
            raise

    def abort(self) -> None:
        """Close without waiting for a slow sample."""
        self.close.cancel()
        _stop(self.workers, HURRIED_SECONDS)

    def ask(self, worker: Worker, indices: Any) -> None:
        """Have `worker` fetch one more batch."""
        self.pending.append(worker)
        with contextlib.suppress(ConnectionError):  # `receive` reports a death
            worker.connection.send_bytes(pickle.dumps((worker.starts_pass, indices)))
        worker.starts_pass = False

    def receive(self, timeout: float, in_order: bool) -> tuple[Worker, Reply, Any]:
        """The reply to the oldest request, or the first one ready."""
        awaited = [self.pending[0]] if in_order else list(dict.fromkeys(self.pending))
        sentinels = [worker.process.sentinel for worker in self.workers]
        connections = [worker.connection for worker in awaited]
        ready = multiprocessing.connection.wait(connections + sentinels, timeout or None)
        if not ready:
            raise RuntimeError(f"DataLoader timed out after {timeout} seconds without a batch")
        for worker in self.workers:
            if worker.process.sentinel in ready:
                raise _death(worker)
        worker = next(worker for worker in awaited if worker.connection in ready)
        try:
            message = worker.connection.recv_bytes()
        except (EOFError, OSError):
            raise _death(worker) from None
        self.pending.remove(worker)
        reply, content = pickle.loads(message)
        return worker, reply, content

    def start_pass(self, timeout: float) -> None:
        """Drop what is left of an abandoned pass."""
        while self.pending:
            self.receive(timeout, in_order=False)
        for worker in self.workers:
            worker.starts_pass = True
