"""The double's device: its memory, the copies in flight, and what `cupy.cuda` offers."""

import operator
import threading
import time
from collections import Counter

import numpy as np

ALIGNMENT = 256
CAPACITY = 2**32

traffic = Counter()  # uploads, uploaded_bytes, downloads, and waits for the device
in_flight = []  # (target, source) of each copy from the host that has not happened yet
per_thread = threading.local()


def catch_up():
    while in_flight:
        target, source = in_flight.pop(0)
        target[...] = source


def wait():
    traffic["waits"] += 1
    catch_up()


class OutOfMemoryError(MemoryError):
    pass


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self._offset = mem, offset

    @property
    def ptr(self):
        catch_up()  # a kernel is about to run
        return self.mem.ctypes.data + self._offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self._offset + offset)


class PinnedMemoryPointer(bytearray):
    pass


def allocate(size):
    if size > CAPACITY:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    raw = np.full(size + ALIGNMENT, 0xFF, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + max(size, 1)]


class CUDARuntimeError(RuntimeError):
    pass


class Device:
    compute_capability = "90"

    def __init__(self, device=None):
        self.id = getattr(per_thread, "device", 0) if device is None else operator.index(device)

    def use(self):
        per_thread.device = self.id

    def synchronize(self):
        wait()


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False):
        self._time = None

    def record(self):
        self._time = time.perf_counter()

    def synchronize(self):
        wait()


class MemoryPool:
    def used_bytes(self):
        return 512

    def total_bytes(self):
        return 1024

    def free_all_blocks(self):
        pass


def reset():
    traffic.clear()
    in_flight.clear()
    vars(per_thread).clear()
