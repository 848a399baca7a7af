"""Places in an MPI job for processes that mpiexec did not start.

`spawn` must start its workers itself, or they could not inherit queues and locks. So mpiexec
starts a small stand-in for each, whose variables and connection the worker takes over.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from minitorch.distributed.launch import mpiexec_command

_PYTORCHS_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE")  # `spawn` leaves these to its caller


@dataclass
class Seat:
    """One rank's identity."""

    variables: dict[str, str]
    connection: socket.socket | None

    def take(self) -> None:
        """Become this rank."""
        os.environ.update(self.variables)
        if self.connection:
            os.environ["PMI_FD"] = str(self.connection.detach())


class Seats:
    """A running mpiexec, and the seat of each of its n ranks on this machine."""

    def __init__(self, n: int) -> None:
        self.by_rank: dict[int, Seat] = {}
        self._lines: list[socket.socket] = []
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile() as log,
            socket.create_server(f"{folder}/seats", family=socket.AF_UNIX) as door,
        ):
            script = str(Path(__file__).with_name("seat.py"))
            stand_in = [sys.executable, "-I", "-S", script, door.getsockname()]
            command = mpiexec_command(n, stand_in, "-host", f"localhost:{n}")
            self._mpiexec = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            while len(self.by_rank) < n:
                if select.select([door], [], [], 0.1)[0]:
                    self._admit(door.accept()[0])
                elif self._mpiexec.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"spawn: mpiexec failed:\n{log.read().decode()}")

    def _admit(self, line: socket.socket) -> None:
        self._lines.append(line)
        descriptors = socket.recv_fds(line, 1, 1)[1]
        with line.makefile() as text:
            variables = json.load(text)
        added = {name: variables[name] for name in variables.keys() - _PYTORCHS_VARIABLES}
        connection = socket.socket(fileno=descriptors[0]) if descriptors else None
        self.by_rank[int(variables["RANK"])] = Seat(added, connection)

    def close(self) -> None:
        """End the stand-ins, and with them mpiexec."""
        for line in self._lines:
            line.shutdown(socket.SHUT_RDWR)  # forked workers hold copies, so closing is not enough
            line.close()
        for seat in self.by_rank.values():
            if seat.connection:
                seat.connection.close()
        self._lines.clear()
        self._mpiexec.wait()
