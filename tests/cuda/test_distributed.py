"""Two ranks, each with one of the double's GPUs."""

from pathlib import Path

import pytest
from jobs import run_job


def test_tensors_on_the_gpu_travel_through_the_host(traffic):
    pytest.importorskip("mpi4py")
    status, output = run_job([Path(__file__).with_name("on_each_rank.py")], ranks=2, timeout=300)
    assert (status, output.count("checks passed")) == (0, 2), output
