"""Worker processes: PyTorch's batches and seeds, and no hang or stray process on failure."""

import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from oracle import check

import minitorch
from minitorch.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


class Calls:
    """Sample `i` is `function(i)`."""

    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_draw_what_pytorchs_do(persistent):
    def run(t):
        def sample(index):
            info = t.utils.data.get_worker_info()
            draws = t.rand(2), random.random(), np.random.rand()
            return index, info.id, info.num_workers, info.seed, info.dataset.offset, *draws

        def initialise(worker):
            t.utils.data.get_worker_info().dataset.offset = 10 * worker

        options = {"persistent_workers": persistent, "worker_init_fn": initialise}
        loader = t.utils.data.DataLoader(Calls(sample, 11), 2, True, num_workers=2, **options)
        return list(loader), list(loader), t.rand(1)

    check(run)
    assert data.get_worker_info() is None


@pytest.mark.parametrize("batch_size, drop_last", [(None, False), (2, False), (2, True)])
def test_iterable_dataset_with_uneven_shares(batch_size, drop_last):
    def run(t):
        class Shares(t.utils.data.IterableDataset):
            def __iter__(self):
                worker = t.utils.data.get_worker_info().id
                return iter(range(100 * worker, 100 * worker + [7, 1, 4][worker]))

        options = {"num_workers": 3, "drop_last": drop_last, "persistent_workers": True}
        loader = t.utils.data.DataLoader(Shares(), batch_size, **options)
        return next(iter(loader)), list(loader), list(loader)

    check(run)


def test_spawned_workers():
    dataset = data.TensorDataset(minitorch.arange(6))
    loader = data.DataLoader(dataset, 4, num_workers=1, multiprocessing_context="spawn")
    assert [x.tolist() for (x,) in loader] == [[0, 1, 2, 3], [4, 5]]


def test_messages_larger_than_a_pipe():
    dataset = data.TensorDataset(minitorch.arange(600_000))
    batches = [x for (x,) in data.DataLoader(dataset, 100_000, num_workers=2)]
    assert np.array_equal(minitorch.cat(batches).numpy(), np.arange(600_000))
    assert batches[0].add_(1)[0] == 1


def test_workers_fetch_ahead_and_no_further():
    fetched = multiprocessing.Semaphore(0)
    dataset = Calls(lambda i: fetched.release() or minitorch.zeros(500_000))
    batches = iter(data.DataLoader(dataset, num_workers=1, prefetch_factor=3))
    assert all(fetched.acquire(timeout=20) for _ in range(3))
    assert not fetched.acquire(timeout=0.1)
    assert len(list(batches)) == 8


def test_out_of_order_delivery_passes_a_slow_batch():
    go = multiprocessing.Event()
    dataset = Calls(lambda i: i if i or go.wait(20) else None)
    batches = iter(data.DataLoader(dataset, None, num_workers=2, in_order=False))
    assert next(batches) == 1
    go.set()
    assert sorted(batches) == [0, *range(2, 8)]


def test_an_error_arrives_in_its_place_with_its_traceback():
    batches = iter(data.DataLoader(Calls(lambda i: 6 // (i - 1), 3), None, num_workers=2))
    assert next(batches) == -6
    with pytest.raises(ZeroDivisionError, match=r"(?s)worker process 1.*in __getitem__"):
        next(batches)
    assert list(batches) == [6]


def raise_local_error(index):
    class LocalError(Exception):
        pass

    raise LocalError("cannot travel")


@pytest.mark.parametrize(
    "sample, options, error, message",
    [
        (raise_local_error, {}, RuntimeError, "LocalError: cannot travel"),
        (lambda i: (x for x in ()), {}, TypeError, "pickle"),
        (int, {"worker_init_fn": lambda worker: {}["key"]}, KeyError, "key"),
        (lambda i: os._exit(3), {}, RuntimeError, "exit code 3"),
        (lambda i: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda i: os._exit(4) if i else time.sleep(60), {}, RuntimeError, "exit code 4"),
        (lambda i: time.sleep(60), {"timeout": 0.1}, RuntimeError, "timed out"),
    ],
)
def test_failures_are_reported(sample, options, error, message):
    with pytest.raises(error, match=message):
        list(data.DataLoader(Calls(sample), None, num_workers=2, **options))


def test_persistent_workers_are_replaced_after_a_death():
    loader = data.DataLoader(range(3), None, num_workers=1, persistent_workers=True)
    assert list(loader) == [0, 1, 2]
    [worker] = multiprocessing.active_children()
    worker.kill()
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        list(loader)
    assert list(loader) == [0, 1, 2]


def test_an_abandoned_pass_stops_its_workers():
    for _ in data.DataLoader(range(100), num_workers=2):
        assert len(multiprocessing.active_children()) == 2
        break


def logged(path, index, seconds):
    with open(path, "a") as file:
        print("start", index, file=file, flush=True)
        time.sleep(seconds)
        print("end", index, file=file)
    return index


def wait_for(path, text):
    while text not in path.read_text():
        time.sleep(0.01)


class Stream(data.IterableDataset):
    def __init__(self, samples, path):
        self.samples, self.path = samples, path

    def __iter__(self):
        try:
            yield from (self.samples[index] for index in range(len(self.samples)))
        finally:
            self.path.touch()


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_worker_ends_its_sample_and_not_its_batch(is_stream, tmp_path):
    log, closed = tmp_path / "log", tmp_path / "closed"
    log.touch()
    dataset = Calls(lambda i: logged(log, i, 1.3 * (i >= 4)))
    for _ in data.DataLoader(Stream(dataset, closed) if is_stream else dataset, 4, num_workers=1):
        wait_for(log, "start 4")
        break
    assert log.read_text().endswith("start 4\nend 4\n")
    assert closed.exists() == is_stream


def test_a_worker_that_never_finishes_is_killed(monkeypatch, tmp_path):
    monkeypatch.setattr("minitorch.utils.data._utils.pool.GRACE_SECONDS", 0.1)
    (log := tmp_path / "log").touch()
    for _ in data.DataLoader(Calls(lambda i: logged(log, i, 60 * i)), num_workers=1):
        wait_for(log, "start 1")
        break
    assert log.read_text().endswith("start 1\n")


LEFT_AT_EXIT = """
import multiprocessing, time
from minitorch.utils.data import DataLoader
started = multiprocessing.Event()
def collate(batch):
    if batch[0]:
        started.set()
        time.sleep(0.5)
        print("finished", flush=True)
batches = iter(DataLoader(range(2), num_workers=1, collate_fn=collate,
                          multiprocessing_context="fork", persistent_workers=True))
started.wait()
"""


def test_a_worker_ends_its_sample_when_the_program_ends():
    done = subprocess.run([sys.executable, "-c", LEFT_AT_EXIT], capture_output=True, timeout=60)
    assert done.stdout == b"finished\n"


STUCK = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
from minitorch.utils.data import DataLoader
def collate(batch):
    if batch[0] > 1:
        time.sleep(60)
for step, _ in enumerate(DataLoader(range(9), num_workers=2, collate_fn=collate)):
    if step == 1:
        print("running", flush=True)
"""


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_their_parent(send, number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", STUCK]
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as parent:
        assert parent.stdout.readline() == "running\n"
        send(parent.pid, number)
        # The pipe ends only when the workers, which share it, have ended too.
        assert select.select([parent.stdout], [], [], 20)[0]
        assert parent.stdout.read() == ""
        assert parent.stderr.read().count("KeyboardInterrupt") == (number == signal.SIGINT)
