"""Two ranks, each with one of the double's GPUs."""

import subprocess
import sys
from pathlib import Path

import pytest

from minitorch.distributed.launch import find_mpiexec


def test_tensors_on_the_gpu_travel_through_the_host(traffic):
    pytest.importorskip("mpi4py")
    command = [
        find_mpiexec(),
        "-n",
        "2",
        sys.executable,
        Path(__file__).with_name("on_each_rank.py"),
    ]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            output = job.communicate(timeout=300)[0]
        finally:
            job.terminate()  # which, unlike a kill, mpiexec passes on to its ranks
    assert (job.returncode, output.count("checks passed")) == (0, 2), output
