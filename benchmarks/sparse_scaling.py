"""Show that a step on a sparse embedding costs the rows that it touches, not the table."""

import sys
import tracemalloc
from collections.abc import Callable
from itertools import cycle

from timing import race

import minitorch as mt
from minitorch import _native, nn

ROWS, WIDTH, LOOKUPS = 1_000_000, 32, (1024, 26)
MOST_SLOWDOWN = 1.5


def training_step(rows: int, optimizer_name: str) -> Callable[[], None]:
    table, head = nn.Embedding(rows, WIDTH, sparse=True), nn.Linear(LOOKUPS[1] * WIDTH, 2)
    optimizer = getattr(mt.optim, optimizer_name)(table.parameters(), lr=1e-3)
    batches = cycle([mt.randint(rows, LOOKUPS) for _ in range(64)])
    targets = mt.randint(2, LOOKUPS[:1])

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(head(table(next(batches)).flatten(1)), targets).backward()
        optimizer.step()

    step()  # the optimizer's state is of the table's size, once
    return step


def bytes_allocated(step: Callable[[], None]) -> int:
    """Our allocator's cache keeps what a step has freed; tracemalloc sees NumPy's own arrays."""
    _native.empty_cache()
    before = sum(_native.memory_use())
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak + sum(_native.memory_use()) - before


def compare(name: str) -> bool:
    steps = {"small": training_step(ROWS, name), "large": training_step(10 * ROWS, name)}
    seconds, allocated = race(steps, rounds=9, burst=0.15), bytes_allocated(steps["large"])
    slowdown = seconds["large"] / seconds["small"]
    print(
        f"{name:11} {seconds['small'] * 1e3:.2f} ms; ten times the rows: {slowdown:.2f}x the time, "
        f"and {allocated / 1e6:.0f} MB allocated beside a table of {40 * ROWS * WIDTH / 1e6:.0f} MB"
    )
    return slowdown <= MOST_SLOWDOWN and allocated < 4 * ROWS * WIDTH


if __name__ == "__main__":
    passed = [compare(name) for name in ("SGD", "Adagrad", "SparseAdam")]
    sys.exit(0 if all(passed) else 1)
