"""What mpiexec runs for each rank of `minitorch run -n`: `python rank.py N CORES COMMAND_AS_JSON`.

It gives the command torchrun's variables, ends the job if the command fails, and ends the command
if mpiexec is killed. It imports only the standard library, so that it starts at once.
"""

import contextlib
import json
import os
import select
import signal
import stat
import subprocess
import sys
from collections.abc import Mapping

# What MPICH's launcher and Open MPI's call each fact.
RANK = ("PMI_RANK", "OMPI_COMM_WORLD_RANK")
_LOCAL_RANK = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK")
_LOCAL_SIZE = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
IDENTITY = (*RANK, *_LOCAL_RANK, *_LOCAL_SIZE, "PMI_FD", "PMI_SIZE")


def told(names: tuple[str, ...], variables: Mapping[str, str] = os.environ) -> int:
    """The number that the launcher has set under one of these names, or 0."""
    return next((int(variables[name]) for name in names if name in variables), 0)


def launcher_socket() -> int | None:
    """The connection to MPICH's mpiexec or to Slurm, if that started this very process."""
    with contextlib.suppress(KeyError, OSError):
        descriptor = int(os.environ["PMI_FD"])
        if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            return descriptor
    return None


def abort_without_mpi(status: int) -> None:
    """Until MPI has started, those launchers ignore a failed rank unless told in PMI's words."""
    if descriptor := launcher_socket():
        with contextlib.suppress(OSError):
            # Slurm takes any first message for this one.
            os.write(descriptor, b"cmd=init pmi_version=1 pmi_subversion=1\n")
            if select.select([descriptor], [], [], 2)[0]:
                os.read(descriptor, 1024)
            os.write(descriptor, f"cmd=abort exitcode={status}\n".encode())


def _environment(size: int, cores: int) -> dict[str, str]:
    rank, local_size = told(RANK), told(_LOCAL_SIZE) or size
    defaults = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 29500,
        "TORCH_NCCL_ASYNC_ERROR_HANDLING": 1,
    }
    if local_size > 1:
        defaults["OMP_NUM_THREADS"] = max(1, cores // local_size)
    facts = {
        "RANK": rank,
        "WORLD_SIZE": size,
        "LOCAL_RANK": told(_LOCAL_RANK),
        "LOCAL_WORLD_SIZE": local_size,
        "GROUP_RANK": rank // local_size,
        "GROUP_WORLD_SIZE": -(-size // local_size),
        "ROLE_NAME": "default",
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": size,
        "TORCHELASTIC_ERROR_FILE": "",
        "TORCHELASTIC_MAX_RESTARTS": 0,
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_SIGNALS_TO_HANDLE": "SIGTERM,SIGINT,SIGHUP,SIGQUIT",
        "TORCHELASTIC_USE_AGENT_STORE": False,
    }
    return {name: str(value) for name, value in {**defaults, **os.environ, **facts}.items()}


def _supervise(command: list[str], environment: dict[str, str]) -> int:
    launcher = os.getppid()
    # mpiexec signals this whole process group. What comes of that is for the command to decide.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    child = subprocess.Popen(command, env=environment, close_fds=False)

    def follow_launcher(*_: object) -> None:
        if os.getppid() != launcher:
            child.kill()
            if os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)

    signal.signal(signal.SIGALRM, follow_launcher)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    status = child.wait()
    follow_launcher()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    if status := _supervise(json.loads(sys.argv[3]), _environment(*map(int, sys.argv[1:3]))):
        abort_without_mpi(status)
    os._exit(status)
