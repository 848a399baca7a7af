"""The profiler's schedule, sums and files."""

import gzip
import itertools
import json

import pytest
import torch

import minitorch
from minitorch import profiler
from minitorch.core import trace


def work(size=8):
    x = minitorch.ones(size, size)
    return (x @ x).relu()


@pytest.mark.parametrize(
    "counts", list(itertools.product([0, 2], [1], [1, 3], [0, 2], [0, 3], [0, 1])), ids=str
)
def test_schedule(counts):
    names = ("wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait")
    ours, theirs = (
        lib.profiler.schedule(**dict(zip(names, counts, strict=True))) for lib in (minitorch, torch)
    )
    assert [ours(step).name for step in range(25)] == [theirs(step).name for step in range(25)]


def test_averages_and_self_time():
    with profiler.profile(record_shapes=True) as recorded, profiler.record_function("outer"):
        work()
        profiler.record_function("inner")(work)(4)
    work()
    events = {event.key: event for event in recorded.key_averages()}
    assert [events[key].count for key in ("outer", "inner", "mm", "relu")] == [1, 1, 2, 2]
    assert all(0 <= e.self_cpu_time_total <= e.cpu_time_total for e in events.values())
    whole = recorded.key_averages().self_cpu_time_total
    assert whole == pytest.approx(events["outer"].cpu_time_total)
    by_shape = recorded.key_averages(group_by_input_shape=True)
    assert [e.input_shapes for e in by_shape if e.key == "mm"] == [[[8, 8]] * 2, [[4, 4]] * 2]


def test_table():
    with profiler.profile() as recorded, profiler.record_function("outer"):
        work()
    averages = recorded.key_averages()
    lines = averages.table(sort_by="cpu_time_total", row_limit=2).splitlines()
    assert len(lines) == 7 and "Self CPU %" in lines[1] and lines[-1].startswith("Self CPU time")
    assert lines[3].split()[0] == "outer" and "100.00%" in lines[3]
    assert "relu" in averages.table(sort_by="self_cuda_time_total", row_limit=-1)
    with pytest.raises(AttributeError, match="sort_by"):
        averages.table(sort_by="speed")


@pytest.mark.parametrize(
    ("accumulate", "expected"), [(False, [[3, 4], [7]]), (True, [[3, 4], [3, 4, 7]])]
)
def test_only_active_steps_are_recorded(accumulate, expected):
    seen = []

    def collect(recorded):
        seen.append([e.input_shapes[0][0] for e in recorded.events() if e.name == "mm"])

    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA],
        schedule=profiler.schedule(wait=1, warmup=1, active=2),
        on_trace_ready=collect,
        record_shapes=True,
        acc_events=accumulate,
    ) as recorded:
        for size in range(1, 8):
            work(size)
            recorded.step()
    assert seen == expected


@pytest.mark.parametrize(("use_gzip", "opener"), [(False, open), (True, gzip.open)])
def test_chrome_trace(tmp_path, use_gzip, opener):
    handler = profiler.tensorboard_trace_handler(tmp_path / "log", "worker", use_gzip)
    with profiler.profile(on_trace_ready=handler):
        work()
    (path,) = (tmp_path / "log").glob("worker.*.pt.trace.json*")
    with opener(path, "rt") as file:
        (product,) = (e for e in json.load(file)["traceEvents"] if e["name"] == "mm")
    assert product["ph"] == "X" and product["dur"] > 0
    assert product["args"]["kernel"].startswith("blocked/")


def test_an_error_ends_the_recording():
    before = list(trace.listeners)
    with pytest.raises(RuntimeError), profiler.profile():
        minitorch.ones(2, 3) @ minitorch.ones(2, 3)
    assert trace.listeners == before


def test_what_is_not_recorded_warns():
    with pytest.warns(UserWarning, match="memory"):
        profiler.profile(profile_memory=True)


def test_the_older_interface():
    older = minitorch.autograd.profiler
    with older.profile(record_shapes=True) as profile, older.record_function("block"):
        minitorch.ones(2, 2).exp()
    assert {"block", "exp"} <= {event.name for event in profile.function_events}
    assert "exp" in profile.table(sort_by="cpu_time_total") and profile.self_cpu_time_total > 0
    assert profile.total_average().count == len(profile.function_events)
    with older.profile(enabled=False) as nothing:
        assert nothing is None
