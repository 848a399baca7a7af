"""Timing side by side in one process."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from train_step import KEEP_PAGES, REST_SECONDS


def keep_pages() -> None:
    """Start again with a malloc that keeps its pages, as PyTorch's tuned mode has."""
    if not KEEP_PAGES.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | KEEP_PAGES)


def take_turns(
    runs: dict[str, Callable[[], Any]], rounds: int = 15, burst: float = 0.03
) -> dict[str, list[float]]:
    """Each run's median seconds in each round, so that a drifting machine treats them alike."""
    medians: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(REST_SECONDS / 2)
            run()
            times: list[float] = []
            while sum(times) < burst:
                start = time.perf_counter()
                run()
                times.append(time.perf_counter() - start)
            medians[name].append(statistics.median(times))
    return medians


def race(
    runs: dict[str, Callable[[], Any]], rounds: int = 5, burst: float = 0.03
) -> dict[str, float]:
    """Each run's median seconds."""
    return {name: statistics.median(t) for name, t in take_turns(runs, rounds, burst).items()}


def speed_up(ours: list[float], *rivals: list[float]) -> float:
    """The median ratio within a round, against the best rival: `train_step.py`'s measure."""
    best = min(rivals, key=statistics.median)
    return statistics.median(theirs / own for theirs, own in zip(best, ours, strict=True))
