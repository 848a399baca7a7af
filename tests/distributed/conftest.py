import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import minitorch
from minitorch.distributed.launch import find_mpiexec

ENVIRONMENT = {"PYTHONPATH": str(Path(minitorch.__file__).parents[1]), "PYTHONWARNINGS": "error"}
PRELUDE = """\
import os, sys, time
from datetime import timedelta
import minitorch as torch
import minitorch.distributed as dist
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a file, or source text, on some ranks of a real mpiexec or under plain Python."""

    def run(program, ranks=None, *arguments, python=(), **variables):
        if isinstance(program, str):
            (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(program))
            program = tmp_path / "program.py"
        launcher = [find_mpiexec(), "-n", str(ranks)] if ranks else []
        inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        with subprocess.Popen(
            [*launcher, sys.executable, *python, program, *arguments],
            env=inherited | ENVIRONMENT | variables,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as job:
            try:
                output = job.communicate(timeout=120)[0]
            except subprocess.TimeoutExpired:
                job.terminate()  # which, unlike a kill, mpiexec passes on to its ranks
                pytest.fail(f"the job hung:\n{job.communicate(timeout=20)[0]}")
        return job.returncode, output

    return run
