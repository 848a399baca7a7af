"""What runs in a worker process.

A worker answers each request on its connection with one reply, in order. Threads of their own
do the receiving and the sending, so neither process ever waits for the other to empty a pipe.
"""

import contextlib
import copy
import dataclasses
import enum
import os
import pickle
import queue
import random
import signal
import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minitorch import ops
from minitorch.core.runtime import set_num_threads
from minitorch.utils.data._utils.fetch import Fetcher, stopping

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


class Reply(enum.Enum):
    BATCH = enum.auto()
    EXHAUSTED = enum.auto()
    ERROR = enum.auto()


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    """Which worker this is, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, its id, seed and dataset; elsewhere None."""
    return _worker_info


def _seed_everything(info: WorkerInfo) -> None:
    random.seed(info.seed)
    ops.manual_seed(info.seed)
    high, low = divmod(info.seed - info.id, 2**32)
    # NumPy's generator is a Mersenne Twister too, and must not repeat the other two.
    np.random.seed(np.random.SeedSequence([info.id, low, high]).generate_state(4))


def _error_reply(error: Exception, worker: int) -> bytes:
    """The error itself with its traceback as a note, or a stand-in if it cannot be pickled."""
    note = f"In DataLoader worker process {worker}:\n{''.join(traceback.format_exception(error))}"
    try:
        portable = pickle.loads(pickle.dumps(error))
    except Exception:
        portable = RuntimeError(f"{type(error).__name__}: {error}")
    portable.add_note(note)
    return pickle.dumps((Reply.ERROR, portable))


def _receive(connection: "Connection", inbox: Any) -> None:
    import multiprocessing.connection

    parent: Any = multiprocessing.parent_process()
    with contextlib.suppress(EOFError, OSError):
        while connection in multiprocessing.connection.wait([connection, parent.sentinel]):
            message = connection.recv_bytes()
            inbox.put(message)
            if not message:
                stopping.set()
    os._exit(0)  # the parent is gone, and the main thread may be stuck in the dataset


def _send(connection: "Connection", outbox: Any) -> None:
    with contextlib.suppress(OSError):
        while True:
            connection.send_bytes(outbox.get())


def work(
    connection: "Connection",
    info: WorkerInfo,
    fetcher: Fetcher,
    worker_init_fn: Callable[[int], Any] | None,
) -> None:
    """Answer requests `(starts_pass, indices)` until an empty message comes."""
    global _worker_info
    _worker_info = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork inherits the parent's handler
    set_num_threads(1)
    _seed_everything(info)

    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(connection, inbox), daemon=True).start()
    threading.Thread(target=_send, args=(connection, outbox), daemon=True).start()

    fetcher = copy.copy(fetcher)  # dropped on leaving, which closes a generator and its files
    started = False
    while (message := inbox.get()) and not stopping.is_set():
        try:
            starts_pass, indices = pickle.loads(message)
            if worker_init_fn is not None:
                worker_init_fn(info.id)
                worker_init_fn = None
            started = started and not starts_pass
            if not started:  # tried again with the next request if it raises
                fetcher.start()
                started = True
            outbox.put(pickle.dumps((Reply.BATCH, fetcher.fetch(indices)), protocol=5))
        except StopIteration:
            outbox.put(pickle.dumps((Reply.EXHAUSTED, None)))
        except Exception as error:
            outbox.put(_error_reply(error, info.id))
