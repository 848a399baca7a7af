import os
import textwrap
from pathlib import Path

import pytest
from jobs import run_job

import minitorch

ENVIRONMENT = {"PYTHONPATH": str(Path(minitorch.__file__).parents[1]), "PYTHONWARNINGS": "error"}
PRELUDE = """\
import os, sys, time
from datetime import timedelta
import minitorch as torch
import minitorch.distributed as dist
LAUNCHED_AS = os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK")
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a file, or source text, on some ranks of a real mpiexec or under plain Python."""

    def run(program, ranks=None, *arguments, python=(), **variables):
        if isinstance(program, str):
            (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(program))
            program = tmp_path / "program.py"
        inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        environment = inherited | ENVIRONMENT | variables
        return run_job([*python, program, *arguments], ranks, env=environment, cwd=tmp_path)

    return run
