"""Places in an MPI job for processes that mpiexec did not start.

`spawn` must start its workers itself, or they could not inherit queues and locks. So when the
first of them needs MPI, mpiexec starts a small stand-in for each, whose variables and connection
the worker takes over.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from multiprocessing import Pipe, connection, reduction
from typing import Any

from minitorch.core.sockets import private_server
from minitorch.distributed import rank
from minitorch.distributed.errors import DistError
from minitorch.distributed.launch import script_command


@dataclass
class _Seat:
    """One rank's identity, or why there is none."""

    variables: dict[str, str] = field(default_factory=dict)
    descriptors: list[int] = field(default_factory=list)
    failure: str = ""


def take_seat(line: Any, size: int, timeout: float) -> None:
    """In a worker: ask for its seat over its line to `Seats`, and become that rank."""
    line.send(None)
    if not line.poll(max(timeout, 60)):
        raise DistError(f"init_process_group: mpiexec has not started {size} rank(s) in time")
    seat = line.recv()
    if seat.failure and size > 1:  # a world of one needs no launcher
        raise DistError(f"init_process_group: {seat.failure}")
    os.environ.update(seat.variables)
    if seat.descriptors:
        os.environ["PMI_FD"] = str(reduction.recv_handle(line))


class Seats:
    """Answers the workers on a thread, since the caller of `spawn` may be busy with them."""

    def __init__(self) -> None:
        self.lines: list[Any] = []  # to each worker, by rank
        self._stand_ins: list[socket.socket] = []
        self._seats: dict[int, _Seat] = {}
        self._mpiexec: subprocess.Popen[bytes] | None = None
        self._closing, self._close = Pipe(duplex=False)
        self._thread = threading.Thread(target=self._serve, name="minitorch-seats", daemon=True)

    def open(self) -> None:
        """Start answering. Every worker must have its line by now."""
        self._thread.start()

    def close(self) -> None:
        """End the stand-ins, and with them mpiexec."""
        if self._thread.is_alive():
            self._close.send(None)
            self._thread.join()
        for line in self._stand_ins:
            with line, contextlib.suppress(OSError):
                line.send(b"!")  # a forked process may hold a copy, so closing is not enough
        for pipe in (*self.lines, self._closing, self._close):
            pipe.close()
        for seat in self._seats.values():
            while seat.descriptors:
                os.close(seat.descriptors.pop())
        if self._mpiexec:
            try:
                self._mpiexec.wait(10 if self._stand_ins else 0)
            except subprocess.TimeoutExpired:
                self._mpiexec.kill()
                self._mpiexec.wait()

    def _serve(self) -> None:
        lines = list(self.lines)
        while self._closing not in (ready := connection.wait([self._closing, *lines])):
            line: Any = ready[0]
            try:
                line.recv()
                line.send(seat := self._seat_of(self.lines.index(line)))
                for descriptor in seat.descriptors:
                    reduction.send_handle(line, descriptor, None)
            except (EOFError, OSError):
                lines.remove(line)

    def _seat_of(self, index: int) -> _Seat:
        if not self._seats:
            try:
                self._launch(len(self.lines))
            except (OSError, RuntimeError, ValueError) as error:
                self._seats = dict.fromkeys(range(len(self.lines)), _Seat(failure=str(error)))
        return self._seats[index]

    def _launch(self, n: int) -> None:
        with private_server() as door, tempfile.TemporaryFile() as log:
            try:
                command = script_command(
                    n, "seat.py", [door.getsockname()], "-host", f"localhost:{n}"
                )
                self._mpiexec = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
                while len(self._stand_ins) < n:
                    if connection.wait([door], 0.1):
                        self._admit(door.accept()[0])
                    elif self._mpiexec.poll() is not None or self._closing.poll():
                        log.seek(0)
                        raise RuntimeError(
                            f"mpiexec failed:\n{log.read().decode(errors='replace')}"
                        )
            finally:
                shutil.rmtree(os.path.dirname(door.getsockname()))
        if len(self._seats) < n:
            raise RuntimeError("this mpiexec is neither MPICH's nor Open MPI's")

    def _admit(self, line: socket.socket) -> None:
        self._stand_ins.append(line)
        descriptors = socket.recv_fds(line, 1, 1)[1]
        with line.makefile() as text:
            variables = json.loads(text.readline())
        # The worker may have changed those that mpiexec only passed on.
        added = dict(variables.items() - os.environ.items())
        self._seats[rank.told(rank.RANK, variables)] = _Seat(added, descriptors)
