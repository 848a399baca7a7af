"""`minitorch info`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import minitorch


def test_info_reports_what_is_in_effect():
    output = subprocess.check_output(
        [sys.executable, "-m", "minitorch", "info"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MINITORCH_ISA": "baseline", "OMP_NUM_THREADS": "3"},
        text=True,
        timeout=60,
    )
    facts = dict(re.split(r"  +", line, maxsplit=1) for line in output.splitlines())
    assert facts["minitorch"].startswith(minitorch.__version__)
    assert facts["instruction set"].startswith("baseline")
    assert facts["threads"].startswith("3 ")
    assert facts["CUDA"].startswith("not available: ") != minitorch.cuda.is_available()
    assert "mpi" in facts["MPI"]
