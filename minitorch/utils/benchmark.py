"""Timing statements, and comparing their times in a table."""

import contextlib
import dataclasses
import itertools
import math
import statistics
import sys
import textwrap
import timeit
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from minitorch.core import gpu, runtime

__all__ = ["Compare", "Measurement", "TaskSpec", "Timer", "select_unit", "timer"]

_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SHORTEST_BLOCK = 1e-3  # seconds; reading the clock is nothing beside this


def timer() -> float:
    """A clock in seconds, which first waits for the GPU if that is in use."""
    gpu.synchronize()
    return timeit.default_timer()


def select_unit(seconds: float) -> tuple[str, float]:
    """The largest unit of which the time has at least one, and that unit's length."""
    return next((unit for unit in _UNITS.items() if seconds >= unit[1]), ("ns", _UNITS["ns"]))


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """What was timed, and the labels that place it in a table."""

    stmt: str
    setup: str
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        """The labels, or else the statement."""
        return ": ".join(filter(None, [self.label or self.stmt, self.sub_label]))


@dataclasses.dataclass(repr=False)
class Measurement:
    """The seconds that each block of `number_per_run` runs took. Its statistics are for one run."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("task_spec"), name)

    @property
    def times(self) -> list[float]:
        """The seconds of one run, in each block."""
        return [time / self.number_per_run for time in self.raw_times]

    @property
    def mean(self) -> float:
        """The mean of `times`."""
        return statistics.fmean(self.times)

    @property
    def median(self) -> float:
        """The median of `times`."""
        return statistics.median(self.times)

    @property
    def iqr(self) -> float:
        """The distance between the quartiles of `times`."""
        if len(self.raw_times) < 2:
            return 0.0
        lower, _, upper = statistics.quantiles(self.times, method="inclusive")
        return upper - lower

    @staticmethod
    def merge(measurements: Iterable["Measurement"]) -> list["Measurement"]:
        """One measurement for each task, with the times of all that measured it."""
        times: dict[TaskSpec, list[float]] = {}
        for measurement in measurements:
            times.setdefault(measurement.task_spec, []).extend(measurement.times)
        return [Measurement(1, found, task) for task, found in times.items()]

    def __repr__(self) -> str:
        unit, size = select_unit(self.median)
        lines = [self.title, self.description, f"  Median: {self.median / size:.2f} {unit}"]
        lines += [f"  IQR:    {self.iqr / size:.2f} {unit}"] * (len(self.raw_times) > 3)
        lines += [
            f"  {len(self.raw_times)} x {self.number_per_run} runs, num_threads={self.num_threads}"
        ]
        return "\n".join(filter(None, lines))


class Timer:
    """Times the Python statement `stmt` after a warm-up, on `num_threads` threads.

    `setup` runs before each block of runs. Both see `globals`, and this package as `torch`.
    """

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: str = "python",
    ) -> None:
        if not isinstance(stmt, str) or global_setup or language not in ("py", "python"):
            raise ValueError("Timer takes only a string of Python, and no global_setup")
        stmt, setup = (textwrap.dedent(code).strip() for code in (stmt, setup))
        names = {"torch": sys.modules["minitorch"]} | (globals or {})
        self._timer = timeit.Timer(stmt, setup, timer, names)
        self._task = TaskSpec(stmt, setup, label, sub_label, description, env, num_threads)

    @contextlib.contextmanager
    def _warmed_up(self) -> Iterator[None]:
        before = runtime.get_num_threads()
        runtime.set_num_threads(self._task.num_threads)
        try:
            self._timer.timeit(3)  # the third call is the first that the gate replays
            yield
        finally:
            runtime.set_num_threads(before)

    def timeit(self, number: int = 1000000) -> Measurement:
        """Time one block of `number` runs."""
        with self._warmed_up():
            return Measurement(number, [self._timer.timeit(number)], self._task)

    def blocked_autorange(
        self, callback: Callable[[int, float], Any] | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        """Time blocks of runs for `min_run_time` seconds. `callback` gets each size and time."""
        return self.adaptive_autorange(
            math.inf, min_run_time=min_run_time, max_run_time=min_run_time, callback=callback
        )

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: Callable[[int, float], Any] | None = None,
    ) -> Measurement:
        """Time blocks of runs until `iqr` is under `threshold` of the median, or time is up."""
        with self._warmed_up():
            sizes = (10**power for power in itertools.count())
            number = next(size for size in sizes if self._timer.timeit(size) >= _SHORTEST_BLOCK)
            result, spent = Measurement(number, [], self._task), 0.0
            while True:
                result.raw_times.append(self._timer.timeit(number))
                spent += result.raw_times[-1]
                if callback:
                    callback(number, result.raw_times[-1])
                is_enough = spent >= min_run_time and len(result.raw_times) > 3
                if spent >= max_run_time or (is_enough and result.iqr < threshold * result.median):
                    return result


class Compare:
    """Median times: a table for each label, with a column for each description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results = list(results)
        self._format, self._best = ".1f", "{}"

    def extend_results(self, results: Iterable[Measurement]) -> None:
        """Add more measurements."""
        self._results += results

    def trim_significant_figures(self) -> None:
        """Show three digits of each time."""
        self._format = ".3g"

    def colorize(self, rowwise: bool = False) -> None:
        """Show the shortest time of each row in green."""
        self._best = "\033[92m{}\033[0m"

    def _table(self, label: str, results: list[Measurement]) -> str:
        unit, size = select_unit(min(result.median for result in results))
        rows: dict[str, dict[str, float]] = {}
        for result in sorted(results, key=lambda result: result.num_threads):
            name = [f"{result.num_threads} threads", result.env, result.sub_label or result.stmt]
            row = rows.setdefault("  ".join(filter(None, name)), {})
            row[result.description or ""] = result.median / size
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        margin, width = max(map(len, rows)), max(10, *map(len, columns))

        def cell(row: dict[str, float], column: str) -> str:
            text = (format(row[column], self._format) if column in row else "").rjust(width)
            return self._best.format(text) if row.get(column) == min(row.values()) else text

        lines = [[" " * margin, *(column.rjust(width) for column in columns)]]
        lines += [[n.ljust(margin), *(cell(row, c) for c in columns)] for n, row in rows.items()]
        return "\n".join([f"[{label}], in {unit}", *map("  |  ".join, lines)])

    def __str__(self) -> str:
        groups: dict[str, list[Measurement]] = {}
        for result in Measurement.merge(self._results):
            groups.setdefault(result.label or "", []).append(result)
        return "\n\n".join(itertools.starmap(self._table, groups.items()))

    def print(self) -> None:
        """Print the tables."""
        print(self)
