#!/usr/bin/env python3
"""Time all-reduce and data-parallel training on 2 ranks, beside PyTorch with gloo on loopback.

    python distributed.py [--rounds N]

Every rank has one thread. All jobs stay alive and take turns in short bursts, so that a machine
whose speed drifts treats them alike; each ratio is the median over those rounds. In training each
rank takes the workload's whole batch, and PyTorch runs in the faster of its two memory formats.
The exit status is 1 if a target is missed. Run it on a quiet machine with two cores or more.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Client, Listener
from typing import Any

import numpy as np
from train_step import KEEP_PAGES, REST_SECONDS, set_weights
from workloads import resnet20

ALL_REDUCE_SPEEDUP = 2.0
SCALING = 0.85  # of twice one rank's throughput
OWN_SCALING = 0.95  # of the throughput of two ranks that share the machine, but send nothing
REPEATS = {"1 MB": 50, "44 MB": 5, "alone": 3, "apart": 3, "ddp": 3, "ddp, channels last": 3}


def all_reduce(torch: Any, megabytes: int) -> Callable[[], None]:
    tensor = torch.ones(megabytes * 2**20 // 4)
    torch.distributed.all_reduce(tensor)
    assert (tensor == 2).all()
    tensor.zero_()  # so that the sums stay finite
    return lambda: torch.distributed.all_reduce(tensor)


def training(torch: Any, parallel: bool, memory_format: Any) -> Callable[[], None]:
    work = resnet20(torch)
    set_weights(torch, work.model)
    model = work.model.to(memory_format=memory_format)
    inputs = torch.from_numpy(np.roll(work.inputs, torch.distributed.get_rank(), axis=0))
    inputs, targets = inputs.to(memory_format=memory_format), torch.from_numpy(work.targets)
    if parallel:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = work.optimizer(model.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()

    return step


def serve(framework: str, folder: str) -> None:
    """One rank: for each task that the parent names, answer with its median time in ms."""
    parent = Client(f"{folder}/parent")  # first, so that the parent notices any failure below
    torch = importlib.import_module(framework)
    dist, rank = importlib.import_module(f"{framework}.distributed"), int(os.environ["RANK"])
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    tasks = {
        "1 MB": all_reduce(torch, 1),
        "44 MB": all_reduce(torch, 44),
        "alone": training(torch, False, torch.contiguous_format),
        "apart": training(torch, False, torch.contiguous_format),  # on both, with no messages
        "ddp": training(torch, True, torch.contiguous_format),
        "ddp, channels last": training(torch, True, torch.channels_last),
    }
    with parent:
        parent.send("ready")
        while name := parent.recv():
            times = []
            for _ in range(1 + REPEATS[name]):  # the first warms up, and brings the ranks in step
                start = time.perf_counter()
                tasks[name]()
                times.append(time.perf_counter() - start)
            parent.send(1e3 * statistics.median(times[1:]))
    dist.destroy_process_group()


class Job:
    """Two ranks of one framework, which wait for tasks."""

    def __init__(self, framework: str, stack: contextlib.ExitStack) -> None:
        from minitorch.distributed.launch import mpiexec_command

        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listener = stack.enter_context(Listener(f"{folder}/parent", backlog=2))
        command = mpiexec_command(2, [sys.executable, __file__, "--child", framework, folder])
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
        environment |= KEEP_PAGES if framework == "torch" else {}
        stack.enter_context(subprocess.Popen(command, env=environment))
        self.ranks = [listener.accept() for _ in range(2)]
        for rank in self.ranks:
            stack.callback(rank.send, None)
            rank.recv()

    def time(self, task: str) -> float:
        time.sleep(REST_SECONDS)
        ranks = self.ranks[:1] if task == "alone" else self.ranks
        for rank in ranks:
            rank.send(task)
        return max(rank.recv() for rank in ranks)


def report(title: str, ours: list[float], other: str, theirs: list[float], target: float) -> bool:
    ratio = float(np.median(np.divide(theirs, ours)))
    times = f"minitorch {np.median(ours):.2f} ms | {other} {np.median(theirs):.2f} ms"
    verdict = "" if ratio >= target else " MISSED"
    print(f"{title:18} {times} | ratio {ratio:.2f} (target {target:.2f}){verdict}")
    return ratio >= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        serve(*args.child)
        return 0

    ours: dict[str, list[float]] = {task: [] for task in REPEATS if "channels last" not in task}
    theirs: dict[str, list[float]] = {
        task: [] for task in REPEATS if task not in ("alone", "apart")
    }
    with contextlib.ExitStack() as stack:
        jobs = [(Job("minitorch", stack), ours), (Job("torch", stack), theirs)]
        for _ in range(args.rounds):
            for job, times in jobs:
                for task in times:
                    times[task].append(job.time(task))
    their_ddp = min(theirs["ddp"], theirs["ddp, channels last"], key=statistics.median)
    met = [
        report("all-reduce 1 MB", ours["1 MB"], "gloo", theirs["1 MB"], ALL_REDUCE_SPEEDUP),
        report("all-reduce 44 MB", ours["44 MB"], "gloo", theirs["44 MB"], ALL_REDUCE_SPEEDUP),
        report("resnet20, 2 ranks", ours["ddp"], "one rank alone", ours["alone"], SCALING),
        report("resnet20, 2 ranks", ours["ddp"], "two ranks apart", ours["apart"], OWN_SCALING),
        report("resnet20, 2 ranks", ours["ddp"], "PyTorch's DDP", their_ddp, 1.0),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
