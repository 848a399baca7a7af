"""Running a Python program on the ranks of a real mpiexec."""

import subprocess
import sys

import pytest

from minitorch.distributed.launch import OPEN_MPI_DEFAULTS, find_mpiexec

MPIEXEC = ["env", *(f"{name}={value}" for name, value in OPEN_MPI_DEFAULTS.items()), find_mpiexec()]


def run_job(arguments, ranks, timeout=120, **options):
    """The exit status and all the output. With no ranks it runs under plain Python."""
    launcher = [*MPIEXEC, "-n", str(ranks)] if ranks else []
    with subprocess.Popen(
        [*launcher, sys.executable, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as job:
        try:
            output = job.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            job.terminate()  # which, unlike a kill, mpiexec passes on to its ranks
            try:
                pytest.fail(f"the job hung:\n{job.communicate(timeout=20)[0]}")
            finally:
                job.kill()
    return job.returncode, output
