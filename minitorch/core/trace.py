"""A record of every kernel that runs. While nobody listens, kernels are not even wrapped."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from minitorch.core import gate


@dataclass
class Event:
    """One run of one kernel."""

    op: str
    backend: str
    kernel: str
    formats: tuple[str, ...] = ()  # of the tensor operands, then of the results
    shapes: tuple[tuple[int, ...], ...] = ()  # of the tensor operands
    request: str = "write"  # skip, write, inplace or add; joined by commas for several outputs
    seconds: float = 0.0  # without the reorders inside it, which have their own records
    start: float = 0.0  # on time.perf_counter's clock
    result_shapes: tuple[tuple[int, ...], ...] = ()

    def __str__(self) -> str:
        shapes = ",".join("x".join(map(str, shape)) or "scalar" for shape in self.shapes)
        return (
            f"{self.op:<24} {self.backend}/{self.kernel} shapes={shapes} "
            f"formats={','.join(self.formats)} request={self.request} ms={self.seconds * 1e3:.3f}"
        )


def _print(event: Event) -> None:
    print(f"minitorch: {event}", file=sys.stderr)


listeners: list[Callable[[Event], None]] = []
if os.environ.get("MINITORCH_VERBOSE", "0") not in ("", "0"):
    listeners.append(_print)

_lock = threading.Lock()


class _Running(threading.local):
    def __init__(self) -> None:
        self.events: list[Event] = []  # the outermost first


_running = _Running()


@contextmanager
def timing(event: Event) -> Iterator[None]:
    """Time the body into `event`. A body that clears `event.kernel` leaves no record."""
    stack = _running.events
    stack.append(event)
    gate.finish_chains()
    event.start = time.perf_counter()
    try:
        yield
        gate.finish_chains()
    finally:
        stack.pop()
    elapsed = time.perf_counter() - event.start
    event.seconds += elapsed
    if stack:
        stack[-1].seconds -= elapsed
    if event.kernel:
        for listener in tuple(listeners):
            listener(event)


def name_algorithm(name: str, backend: str | None = None) -> None:
    """Lets a kernel that chooses among algorithms say which one ran."""
    if listeners and _running.events:
        event = _running.events[-1]
        event.kernel += f":{name}"
        event.backend = backend or event.backend


@contextmanager
def trace() -> Iterator[list[Event]]:
    """Collect one `Event` for each kernel that any thread runs inside the `with` block."""
    events: list[Event] = []
    listen(events.append)
    try:
        yield events
    finally:
        stop_listening(events.append)


def listen(listener: Callable[[Event], None]) -> None:
    _change(listeners.append, listener)


def stop_listening(listener: Callable[[Event], None]) -> None:
    _change(listeners.remove, listener)


def _change(edit: Callable[..., None], listener: Callable[[Event], None]) -> None:
    with _lock:
        was_on = bool(listeners)
        edit(listener)
        if was_on != bool(listeners):
            gate.forget_plans()
