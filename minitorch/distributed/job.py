"""This process's part in an MPI job: joining it, and leaving it without stranding the others.

A rank that fails aborts the job. A rank that ends well says goodbye to every other, so that a
rank which is waiting for it can raise.
"""

import contextlib
import faulthandler
import os
import re
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minitorch.distributed.errors import INSTALL_MPI
from minitorch.distributed.exits import watch

_GOODBYE = 1  # its tag; the first calls of a job use tag 0
_LAUNCHED_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class Job:
    """The started MPI library, and what is known of the other ranks."""

    def __init__(self, timeout: float) -> None:
        self.mpi = _start_mpi(timeout)
        self.comm = self.mpi.COMM_WORLD.Dup()
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        self.others = [rank for rank in range(self.size) if rank != self.rank]
        # MPI may still touch the memory of these, so they must stay alive.
        self.abandoned: list[Any] = []
        self.messages: list[Any] = []
        self._farewells: dict[int, str] = {}
        self._groups: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()
        if self.others:
            self.comm.Barrier()
            _unlink_shared_memory()
            watch.rank, watch.abort, watch.leave = self.rank, self.abort, self.leave
            watch.start()

    def add_group(self, group: Any) -> None:
        self._groups[group] = None

    def groups(self) -> list[Any]:
        """Every live process group. Another thread may be adding one."""
        return [group for reference in self._groups.keyrefs() if (group := reference())]

    def farewells(self) -> dict[int, str]:
        """The ranks that have ended, each with the stack from which it called `sys.exit`."""
        status = self.mpi.Status()
        while message := self.comm.improbe(tag=_GOODBYE, status=status):
            self._farewells[status.source] = message.recv()
        return self._farewells

    def leave(self, stack: str = "") -> None:
        """Say goodbye, wait for the others without spinning, and stop MPI."""
        if self.mpi.Is_finalized():
            return
        goodbyes = [self.comm.isend(stack, rank, _GOODBYE) for rank in self.others]
        while len(self.farewells()) < len(self.others):
            time.sleep(0.002)
        self.mpi.Request.Waitall(goodbyes)
        for group in self.groups():
            group.settle()
        self.mpi.Finalize()

    def abort(self, status: int) -> None:
        """End every rank."""
        if not self.mpi.Is_finalized():
            self.mpi.COMM_WORLD.Abort(status)


_job: Job | None = None
# A worker of `spawn` sets this, to get its place in a job within a timeout once it needs one.
find_place: Callable[[float], None] | None = None


def join(timeout: float, rank: int, world_size: int) -> Job:
    """The job, started on first use. `rank` and `world_size` are the caller's belief, or -1."""
    global _job
    if find_place and not _job:
        find_place(timeout)
    _job = _job or Job(timeout)
    sizes = {"world_size": world_size, "WORLD_SIZE": os.environ.get("WORLD_SIZE", -1)}
    if _job.size == 1:
        sizes |= {name: os.environ.get(name, -1) for name in _LAUNCHED_SIZES}
    for name, size in sizes.items():
        if int(size) not in (-1, _job.size):
            raise RuntimeError(
                f"init_process_group: {name} is {size}, but MPI sees {_job.size} process(es). MPI "
                "cannot see those started by torchrun, multiprocessing.Process or another MPI's "
                f"launcher. Use `minitorch run -n {size} train.py`, `mpiexec -n {size} python "
                "train.py` or minitorch.multiprocessing.spawn."
            )
    if rank not in (-1, _job.rank):
        raise ValueError(
            f"init_process_group: rank is {rank}, but MPI made this process rank {_job.rank}. "
            "Leave the argument out."
        )
    return _job


def leave() -> None:
    """End this process's part in a job of several ranks, if it has one."""
    if _job and _job.others:
        _job.leave()


def _start_mpi(timeout: float) -> Any:
    # MPI_Init waits for every rank and holds the GIL, so only a native timer can end it.
    faulthandler.dump_traceback_later(max(timeout, 60), exit=True, file=2)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # RuntimeError: mpi4py found no MPI library
        raise ImportError(f"init_process_group: {error}. {INSTALL_MPI}") from error
    finally:
        faulthandler.cancel_dump_traceback_later()
    if not MPI.Is_initialized() or MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise RuntimeError(
            "init_process_group: MPI must be started at the thread level MPI_THREAD_MULTIPLE, "
            "since collectives also run on background threads. Leave mpi4py.rc and the "
            "MPI4PY_RC_* variables at their defaults, and use an MPI that was built with threads."
        )
    return MPI


def _unlink_shared_memory() -> None:
    """Every rank has mapped MPICH's files by now. Unnamed, they vanish however the job ends."""
    with contextlib.suppress(OSError):  # no /proc on macOS
        for name in re.findall(r"/dev/shm/mpich_\w+$", Path("/proc/self/maps").read_text(), re.M):
            Path(name).unlink(missing_ok=True)
