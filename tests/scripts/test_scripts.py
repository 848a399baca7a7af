"""Each script here prints the same losses under PyTorch and under `minitorch run`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import minitorch

HERE = Path(__file__).parent
SLOW = [pytest.param(n, marks=pytest.mark.slow) for n in ("vae", "dcgan", "lstm", "gpt", "unet")]
WITH_DROPOUT = ["convnet", "lstm", "gpt"]


def draws_our_dropout_masks():
    """Some builds of PyTorch take them from another generator."""
    masks = []
    for lib in (torch, minitorch):
        lib.manual_seed(0)
        masks.append(lib.nn.functional.dropout(lib.ones(4096)).tolist())
    return masks[0] == masks[1]


def losses(*args):
    done = subprocess.run(
        [sys.executable, *args],
        env=os.environ | {"PYTHONPATH": str(HERE.parents[1])},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return [[float(word) for word in line.split()[1:]] for line in done.stdout.splitlines()]


@pytest.mark.parametrize("name", ["convnet", *SLOW])
def test_the_same_losses(name):
    command = [str(HERE / f"{name}.py")]
    if name in WITH_DROPOUT and not draws_our_dropout_masks():
        command += ["--dropout", "0"]
    expected = losses(*command)
    assert len(expected) >= 5
    np.testing.assert_allclose(losses("-m", "minitorch", "run", *command), expected, 0, 1e-3)
