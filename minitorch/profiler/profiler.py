"""PyTorch's profiler interface, over the trace of kernels."""

import enum
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator
from typing import Any

from minitorch.core import trace
from minitorch.profiler.events import EventList, FunctionEvent, nested

_recording: list["profile"] = []


class ProfilerActivity(enum.Enum):
    """What to profile. Only the CPU has any work to record."""

    CPU = 0
    XPU = 1
    MTIA = 2
    CUDA = 3


class ProfilerAction(enum.Enum):
    """What a schedule asks for at one step."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def supported_activities() -> set[ProfilerActivity]:
    """The activities that can be recorded."""
    return {ProfilerActivity.CPU}


def kineto_available() -> bool:
    """True. Libraries ask this before they prefer `profile` to the older profiler."""
    return True


def is_recording() -> bool:
    """Whether any profile is."""
    return bool(_recording)


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, `repeat` cycles (0: no end) that wait, warm up and record."""
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise AssertionError(
            "schedule: active must be positive and no count negative, but got "
            f"{wait=}, {warmup=}, {active=}, {repeat=}, {skip_first=}"
        )
    length = wait + warmup + active

    def action_at(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at


class profile:
    """Records the kernels and `record_function` blocks that run inside, on any thread.

    With a `schedule`, call `step()` after each iteration. `on_trace_ready(profile)` runs at the end
    of each recording. With `acc_events`, a recording adds to the earlier ones.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: Any = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        if profile_memory or with_stack or with_flops or with_modules:
            message = "profile records times and shapes, but not memory, stacks, flops or modules"
            warnings.warn(message, stacklevel=2)
        self.schedule, self.on_trace_ready = schedule, on_trace_ready
        self.record_shapes, self.acc_events = record_shapes, acc_events
        self.step_num = 0
        self.current_action = self._scheduled_action()
        self._events: list[FunctionEvent] = []
        self._metadata: dict[str, str] = {}
        self._step_start = 0.0

    def __enter__(self) -> "profile":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as entering the `with` block does."""
        if self._wants_events() and self not in _recording:
            self._events = self._events if self.acc_events else []
            _recording.append(self)
            trace.listen(self._add_kernel)
        self._step_start = time.perf_counter()

    def stop(self) -> None:
        """End, as leaving the `with` block does."""
        self._end_step()
        self._end_recording()

    def step(self) -> None:
        """Say that one iteration has ended."""
        self._end_step()
        is_last = self.current_action is ProfilerAction.RECORD_AND_SAVE
        self.step_num += 1
        self.current_action = self._scheduled_action()
        if is_last or not self._wants_events():
            self._end_recording()
        self.start()

    def events(self) -> EventList:
        """What the latest recording holds, in the order of starting."""
        return nested(self._events)

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """The events, summed by name. Its `table()` is the usual report."""
        return self.events().key_averages(group_by_input_shape)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if `path` ends in .gz."""
        self.events().export_chrome_trace(path, **self._metadata)

    def add_metadata(self, key: str, value: str) -> None:
        """An entry for the top level of the exported trace."""
        self._metadata[key] = value

    def _scheduled_action(self) -> ProfilerAction:
        return self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD

    def _wants_events(self) -> bool:
        return self.current_action in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)

    def _end_step(self) -> None:
        if self.schedule and self in _recording:
            self._add("ProfilerStep*", self._step_start)

    def _end_recording(self) -> None:
        if self in _recording:
            _recording.remove(self)
            trace.stop_listening(self._add_kernel)
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def _add_kernel(self, kernel: trace.Event) -> None:
        event = self._add(kernel.op, kernel.start)
        event.details = {"kernel": f"{kernel.backend}/{kernel.kernel}", "formats": kernel.formats}
        if self.record_shapes:
            event.input_shapes = list(map(list, kernel.shapes))

    def _add(self, name: str, start: float) -> FunctionEvent:
        """An event that began at `start` and ends now."""
        elapsed = time.perf_counter() - start
        event = FunctionEvent(name, start * 1e6, elapsed * 1e6, thread=threading.get_native_id())
        self._events.append(event)
        return event


class record_function(ContextDecorator):
    """Labels a block, or each call of a function, in every profile that is recording."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name

    def _recreate_cm(self) -> "record_function":
        return record_function(self.name)  # calls may nest, or come from several threads

    def __enter__(self) -> "record_function":
        self._start = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        for listener in tuple(_recording):
            listener._add(self.name, self._start)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each recording into `dir_name`, for TensorBoard."""

    def write(recorded: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        recorded.export_chrome_trace(os.path.join(dir_name, name))

    return write
