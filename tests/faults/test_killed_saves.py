"""A process that dies while it saves leaves a whole checkpoint.

tests/serialization/test_files.py has the failures that raise, such as a full disk.
"""

import signal
import subprocess
import sys

import pytest

import minitorch

# The system ends the process at the very write that crosses the limit, with no cleaning up.
DIES_AT_BYTE = """
import resource, signal, sys
import minitorch
minitorch.save({"x": minitorch.ones(2**20)}, sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
minitorch.save({"x": minitorch.zeros(2**20)}, sys.argv[1])
"""
SAVES_FOR_EVER = """
import itertools, sys
import minitorch
for step in itertools.count():
    minitorch.save({"x": minitorch.full((2**20,), step)}, sys.argv[1])
    print(step, flush=True)
"""


@pytest.fixture(params=["model.pt", "model.safetensors"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize("byte", [10, 2**22])
def test_death_partway_through_the_file(path, byte):
    run = subprocess.run([sys.executable, "-c", DIES_AT_BYTE, path, str(byte)], timeout=120)
    assert run.returncode == -signal.SIGXFSZ
    assert minitorch.load(path)["x"].equal(minitorch.ones(2**20))
    assert len(list(path.parent.iterdir())) == 2
    minitorch.save({}, path.with_stem("next"))
    assert sorted(path.parent.iterdir()) == [path, path.with_stem("next")]


def test_a_kill_at_any_moment(path):
    command = [sys.executable, "-c", SAVES_FOR_EVER, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
        try:
            for _ in range(5):  # a reader meanwhile sees whole files only
                finished = int(saver.stdout.readline())
                assert len(minitorch.load(path)["x"].unique()) == 1
        finally:
            saver.kill()
    (step,) = minitorch.load(path)["x"].unique().tolist()
    assert step >= finished
