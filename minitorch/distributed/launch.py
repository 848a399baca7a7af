"""Starts ranks with mpiexec."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig

from minitorch.distributed.errors import INSTALL_MPI

# Shell expressions for what MPICH's and Open MPI's launchers tell each process.
RANK = "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}"
LOCAL_RANK = "${MPI_LOCALRANKID:-$OMPI_COMM_WORLD_LOCAL_RANK}"
# Follows a rank that has failed, perhaps before it imported this package.
_ABORT = """import os, sys; from minitorch.distributed.exits import abort_without_mpi
abort_without_mpi(int(sys.argv[1])); os._exit(int(sys.argv[1]))"""


def find_mpiexec() -> str | None:
    """The launcher installed beside this Python, else the one on PATH."""
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    return shutil.which("mpiexec", path=os.pathsep.join(folders))


def mpiexec_command(n: int, command: list[str], *options: str) -> list[str]:
    """The command line that runs `command` as n ranks, each with PyTorch's variables set."""
    if n < 1:
        raise ValueError(f"the number of ranks must be 1 or more, got {n}")
    if (mpiexec := find_mpiexec()) is None:
        raise RuntimeError(f"mpiexec was not found. {INSTALL_MPI}")
    variables = f"RANK={RANK} LOCAL_RANK={LOCAL_RANK} WORLD_SIZE={n}"
    abort = shlex.join([sys.executable, "-c", _ABORT])
    script = f"export {variables}; {shlex.join(command)} || exec {abort} $?"
    return [mpiexec, *options, "-n", str(n), "sh", "-c", script]


def run_ranks(n: int, command: list[str]) -> int:
    """Run `command` as n ranks, with RANK, LOCAL_RANK and WORLD_SIZE set. Return the status."""
    with subprocess.Popen(mpiexec_command(n, command)) as job:
        before = signal.signal(signal.SIGTERM, lambda *_: job.terminate())
        try:
            status = job.wait()
        except KeyboardInterrupt:
            job.terminate()
            status = -signal.SIGINT
        finally:
            signal.signal(signal.SIGTERM, before)
    return status if status >= 0 else 128 - status
