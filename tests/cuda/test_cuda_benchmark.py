"""The GPU benchmark skips without a GPU, and its cases run."""

import os
import subprocess
import sys
from pathlib import Path

import cuda_elementwise as benchmark
import pytest

import minitorch


def test_it_skips_without_a_gpu():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "benchmarks.cuda_elementwise"]
    output = subprocess.check_output(
        command, env=hidden, cwd=Path(__file__).parents[2], timeout=120
    )
    assert output.startswith(b"Skipped")


@pytest.mark.parametrize("name", benchmark.OPS)
def test_each_op_is_timed(cuda, name, capsys):
    ratios = benchmark.compare(minitorch, name, "float32", 2 * benchmark.ROW, calls=1)
    assert len(ratios) == capsys.readouterr().out.count(name) == 1 + bool(benchmark.OPS[name][2])
