"""What a profile holds, and its views: averages, a table and a Chrome trace. Times are in us."""

import os
from dataclasses import dataclass, field
from typing import Any

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}


@dataclass
class FunctionEvent:
    """One run of a kernel or of a labelled block; or, from `key_averages`, `count` of them."""

    key: str
    start: float = 0.0
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0  # without the events inside it
    count: int = 1
    thread: int = 0
    input_shapes: list[list[int]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # the backend, kernel and formats
    is_top_level: bool = True

    @property
    def name(self) -> str:
        """The op, or the label."""
        return self.key

    @property
    def cpu_time(self) -> float:
        """The mean time of one run."""
        return self.cpu_time_total / self.count


class EventList(list[FunctionEvent]):
    """Events, with ways to sum and show them."""

    @property
    def self_cpu_time_total(self) -> float:
        """The time that all the events cover."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(self, group_by_input_shapes: bool = False) -> "EventList":
        """One event for each name, or for each name and set of shapes."""
        sums: dict[tuple[str, str], FunctionEvent] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shapes else []
            empty = FunctionEvent(event.key, event.start, count=0, input_shapes=shapes)
            total = sums.setdefault((event.key, str(shapes)), empty)
            total.count += event.count
            total.cpu_time_total += event.cpu_time_total
            total.self_cpu_time_total += event.self_cpu_time_total
        return EventList(sums.values())

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The events as text, largest `sort_by` first. A `row_limit` of -1 shows them all."""
        events = [event for event in self if event.is_top_level or not top_level_events_only]
        if sort_by is not None:
            attribute = _sort_attribute(sort_by)
            events.sort(key=lambda event: getattr(event, attribute), reverse=True)
        whole = self.self_cpu_time_total
        columns = ["Name", "Self CPU %", "Self CPU", "CPU total %", "CPU total", "CPU time avg"]
        rows = [[*columns, "# of Calls", "Input Shapes"]]
        for event in events[: None if row_limit < 0 else row_limit]:
            row = [event.key[:max_name_column_width]]
            for time in (event.self_cpu_time_total, event.cpu_time_total):
                row += [f"{time / (whole or 1):.2%}", _duration(time, time_unit)]
            shapes = str(event.input_shapes)[:max_shapes_column_width]
            rows.append([*row, _duration(event.cpu_time, time_unit), str(event.count), shapes])
        if not any(event.input_shapes for event in events):
            rows = [row[:-1] for row in rows]
        footer = f"Self CPU time total: {_duration(whole, time_unit)}\n"
        return "\n".join([*([header] if header else []), *_ruled(rows), footer])

    def export_chrome_trace(self, path: str | os.PathLike[str], **metadata: str) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if `path` ends in .gz."""
        import gzip
        import json

        records = [
            {
                "ph": "X",
                "cat": "cpu_op" if event.details else "user_annotation",
                "name": event.key,
                "pid": os.getpid(),
                "tid": event.thread,
                "ts": event.start,
                "dur": event.cpu_time_total,
                "args": event.details | {"Input Dims": event.input_shapes},
            }
            for event in self
        ]
        with (gzip.open if str(path).endswith(".gz") else open)(path, "wt") as file:
            json.dump(metadata | {"schemaVersion": 1, "traceEvents": records}, file)


def nested(events: list[FunctionEvent]) -> EventList:
    """The events by their start, each with the time of those inside it taken from its own."""
    ordered = EventList(sorted(events, key=lambda event: (event.start, -event.cpu_time_total)))
    stacks: dict[int, list[FunctionEvent]] = {}
    for event in ordered:
        event.self_cpu_time_total = event.cpu_time_total
        stack, end = stacks.setdefault(event.thread, []), event.start + event.cpu_time_total
        while stack and stack[-1].start + stack[-1].cpu_time_total < end:
            stack.pop()
        if stack:
            stack[-1].self_cpu_time_total -= event.cpu_time_total
            event.is_top_level = False
        stack.append(event)
    return ordered


def _sort_attribute(sort_by: str) -> str:
    """The CPU is the only device, and memory is not recorded: both sort by the CPU's time."""
    name = sort_by.replace("memory_usage", "time_total")
    for device in ("cuda", "device", "xpu"):
        name = name.replace(device, "cpu")
    choices = ("cpu_time", "cpu_time_total", "self_cpu_time_total", "count")
    if name not in choices:
        raise AttributeError(f"table: sort_by must be one of {choices}, but got {sort_by!r}")
    return name


def _duration(time: float, unit: str | None) -> str:
    unit = unit or next((name for name, size in _MICROSECONDS.items() if time >= size), "us")
    return f"{time / _MICROSECONDS[unit]:.3f}{unit}"


def _ruled(rows: list[list[str]]) -> list[str]:
    widths = [max(12, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = "  ".join("-" * width for width in widths)
    heading, *lines = ("  ".join(map(str.rjust, row, widths)) for row in rows)
    return [rule, heading, rule, *lines, rule]
