"""The tutorials run as a reader would run them, and reach the accuracy that they promise."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FASHION = Path("/usr/share/datasets/fashion-mnist")


def conv_net(*args):
    command = [sys.executable, ROOT / "tutorials/conv_net.py", *args]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "error"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def accuracies(result):
    assert result.returncode == 0, result.stderr
    return list(map(float, re.findall(r"accuracy ([\d.]+)%", result.stdout)))


@pytest.mark.parametrize("seed", ["0", "1"])
def test_digits(seed):
    assert accuracies(conv_net("--seed", seed))[-1] >= 97


def test_absent_fashion_mnist_is_explained(tmp_path):
    result = conv_net("--dataset", "fashion-mnist", "--data", tmp_path)
    assert result.returncode == 1
    assert "dataset-fashion-mnist" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist():
    by_epoch = accuracies(conv_net("--dataset", "fashion-mnist"))
    assert len(by_epoch) <= 5
    assert by_epoch[-1] >= 90
