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


def race(
    runs: dict[str, Callable[[], Any]], rounds: int = 5, burst: float = 0.03
) -> dict[str, float]:
    """Each run's median seconds. They take turns, so that a drifting machine treats them alike."""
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
    return {name: statistics.median(times) for name, times in medians.items()}
