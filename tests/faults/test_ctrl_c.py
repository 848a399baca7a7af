"""Ctrl-C or a kill ends training, however it was started, and leaves no process behind."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from jobs import MPIEXEC

pytestmark = pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="needs Linux")

SCRIPT = """
import itertools, os, sys, time
import minitorch as torch
import minitorch.distributed as dist
import minitorch.multiprocessing
from minitorch.utils.data import DataLoader

def train(rank, how):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16))
    if how != "alone":
        dist.init_process_group()
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters())
    loader = DataLoader(
        torch.randn(64, 3, 16, 16), 8, num_workers=1 + (how == "alone"), persistent_workers=True
    )
    for epoch in itertools.count():
        for images in loader:
            model(images).square().mean().backward()
            optimizer.step()
        if epoch == 1 and (how == "alone" or dist.get_rank() == 0):
            print("training", flush=True)
            if how == "stuck":  # and the other rank waits for this one
                time.sleep(600)

if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        torch.multiprocessing.spawn(train, ("spawn",), nprocs=2)
    else:
        train(0, sys.argv[1])
"""
PYTHON, RANKS = [sys.executable], [sys.executable, "-m", "minitorch", "run", "-n", "2"]
BARE = [*MPIEXEC, "-n", "2", sys.executable]


def marked(mark):
    """The live processes that inherited `mark`, in whatever group or session they are."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark.encode() in environment.read_bytes():
                found.append(int(environment.parent.name))
    return found


@contextlib.contextmanager
def training(tmp_path, launcher, how):
    """A job in the middle of its work. All its processes must end after the block."""
    (tmp_path / "train.py").write_text(SCRIPT)
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        [*launcher, tmp_path / "train.py", how],
        env=os.environ | {"TRAINING_RUN": mark},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as job:
        try:
            assert select.select([job.stdout], [], [], 120)[0]
            assert job.stdout.readline() == b"training\n"
            assert len(marked(mark)) >= 3
            yield job
            assert job.wait(30) != 0
            deadline = time.monotonic() + 30
            while marked(mark) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert marked(mark) == []
        finally:
            for pid in marked(mark):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("launcher", "how"),
    [(PYTHON, "alone"), (PYTHON, "spawn"), (RANKS, "ranks"), (RANKS, "stuck"), (BARE, "ranks")],
    ids=["alone", "spawn", "run", "run-stuck", "mpiexec"],
)
def test_ctrl_c_leaves_no_process(tmp_path, launcher, how):
    with training(tmp_path, launcher, how) as job:
        os.killpg(job.pid, signal.SIGINT)  # as a terminal does


@pytest.mark.parametrize(
    ("launcher", "how", "victim"),
    [(PYTHON, "spawn", "launcher"), (RANKS, "stuck", "launcher"), (RANKS, "stuck", "mpiexec")],
)
def test_killing_the_launcher_leaves_no_process(tmp_path, launcher, how, victim):
    with training(tmp_path, launcher, how) as job:
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children")
        pid = job.pid if victim == "launcher" else int(children.read_text().split()[0])
        os.kill(pid, signal.SIGKILL)
