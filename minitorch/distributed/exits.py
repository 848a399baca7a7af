"""Ends the whole job when this rank fails. Left alone, the others would wait for it for ever."""

import atexit
import dis
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from minitorch.distributed.rank import RANK, abort_without_mpi, launcher_socket, told


def exit_status(code: Any) -> int:
    """The status of a process that calls `sys.exit(code)`."""
    return code if isinstance(code, int) else int(code is not None)


class Watch:
    """Calls `abort(status)` if the program fails, and else `leave(stack)` at its end."""

    def __init__(self) -> None:
        self.rank = told(RANK)
        self.abort: Callable[[int], None] = abort_without_mpi
        self.leave: Callable[[str], None] = lambda stack: None
        self._pid: int | None = None
        self._status, self._stack = 0, ""

    def start(self) -> None:
        if self._pid == os.getpid():
            return
        self._pid = os.getpid()
        main = sys._current_frames()[threading.main_thread().ident or 0]
        self._first_frame = [frame for frame, _ in traceback.walk_stack(main)][-1]
        report, exit = sys.excepthook, sys.exit

        def report_and_abort(*exception: Any) -> None:
            report(*exception)
            self._fail(1)

        def record_and_exit(status: Any = None, /) -> NoReturn:
            # Python tells an atexit function nothing about why the program is ending.
            stack = "".join(traceback.format_stack()[:-1])
            self._stack = f"Traceback (most recent call last):\n{stack}SystemExit: {status}"
            self._status = exit_status(status)
            exit(status)

        sys.excepthook, sys.exit = report_and_abort, record_and_exit
        atexit.register(self._at_exit)
        if hasattr(sys.stdout, "reconfigure"):  # an abort would lose what a pipe has buffered
            sys.stdout.reconfigure(line_buffering=True)

    def _at_exit(self) -> None:
        frame = self._first_frame
        # If the script ran to its end, it has caught any SystemExit, such as argparse's.
        returned = dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")
        if self._status and not returned:
            self._fail(self._status, f"{self._stack}\n")
        elif self._pid == os.getpid():
            self.leave("" if returned else self._stack)

    def _fail(self, status: int, stack: str = "") -> None:
        if self._pid != os.getpid():  # a forked child is not a rank
            return
        try:
            sys.stderr.write(f"{stack}minitorch: rank {self.rank} failed, so the job ends\n")
            sys.stderr.flush()
            sys.stdout.flush()
            time.sleep(0.2)  # mpiexec drops the output that it has not yet passed on
        finally:
            self.abort(status)


def _is_one_of_several_ranks() -> bool:
    """Children inherit a launcher's variables, but neither its socket nor the lead of a group."""
    if launcher_socket():
        return os.environ.get("PMI_SIZE") != "1"
    return os.environ.get("OMPI_COMM_WORLD_SIZE", "1") != "1" and os.getpgrp() == os.getpid()


watch = Watch()
if _is_one_of_several_ranks():
    watch.start()
