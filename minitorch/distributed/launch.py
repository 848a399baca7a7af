"""Starts ranks with mpiexec."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from minitorch.core import runtime
from minitorch.distributed import rank
from minitorch.distributed.errors import INSTALL_MPI

# Left alone, Open MPI refuses root and more ranks than cores, and binds a rank to one core.
# Version 4 reads the OMPI_MCA names and version 5 the PRTE_MCA ones. MPICH reads none of them.
OPEN_MPI_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# Asks the process $0 to end, and kills it after the seconds that it reads, or 5 if its input ends.
_TETHER = """read seconds; kill $0
for _ in $(seq ${seconds:-5}); do sleep 1; kill -0 $0 || exit; done; kill -KILL $0"""
_GRACE_SECONDS = 30  # for ranks that save a checkpoint when they are asked to stop


def find_mpiexec() -> str | None:
    """The launcher installed beside this Python, else the one on PATH."""
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    return shutil.which("mpiexec", path=os.pathsep.join(folders))


def script_command(n: int, script: str, arguments: list[str], *options: str) -> list[str]:
    """The command line that runs a script of this folder as n ranks."""
    if n < 1:
        raise ValueError(f"the number of ranks must be 1 or more, got {n}")
    if (mpiexec := find_mpiexec()) is None:
        raise RuntimeError(f"mpiexec was not found. {INSTALL_MPI}")
    inherited = [f"-u{name}" for name in rank.IDENTITY]  # this process may be a task of srun
    defaults = [f"{k}={v}" for k, v in OPEN_MPI_DEFAULTS.items() if k not in os.environ]
    python = [sys.executable, "-I", "-S", str(Path(__file__).with_name(script))]
    return ["env", *inherited, *defaults, mpiexec, *options, "-n", str(n), *python, *arguments]


def mpiexec_command(n: int, command: list[str]) -> list[str]:
    """The command line that runs `command` as n ranks, each with torchrun's variables set."""
    packed = json.dumps(list(map(os.fspath, command)))  # or mpiexec would act on a ":" in it
    return script_command(n, "rank.py", [str(n), str(runtime.available_cores()), packed])


@contextlib.contextmanager
def _tether(pid: int) -> Iterator[int]:
    """A pipe that ends a process when written to, or when this one dies in whatever way."""
    with subprocess.Popen(
        ["sh", "-c", _TETHER, str(pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield cast(IO[bytes], watcher.stdin).fileno()
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # it has ended
                os.killpg(watcher.pid, signal.SIGKILL)


def run_ranks(n: int, command: list[str]) -> int:
    """Run `command` as n ranks, with torchrun's variables set. Return the status."""
    with subprocess.Popen(mpiexec_command(n, command)) as job, _tether(job.pid) as tether:
        stops: list[int] = []

        def stop(number: int, frame: Any) -> None:
            stops.append(number)
            with contextlib.suppress(BrokenPipeError):
                os.write(tether, b"%d\n" % _GRACE_SECONDS)

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            status = job.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    status = -stops[0] if stops else status
    return status if status >= 0 else 128 - status
