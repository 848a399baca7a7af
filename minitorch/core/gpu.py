"""The one GPU of this process, reached through CuPy, which loads only when it is asked for."""

import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from minitorch.core import shapes
from minitorch.core.shapes import Order, Shape

Array = Any  # a cupy.ndarray

NVRTC = "cuda.bindings.nvrtc"
OLDEST_ARCHITECTURE = 75  # that NVRTC 13 compiles for
# Checks wait for someone to read from the GPU, but no more than this many.
MOST_WAITING_CHECKS = 1024


class DeviceError(RuntimeError):
    """The GPU that was asked for cannot be had."""


class OutOfMemoryError(DeviceError):
    """The GPU has no room for a tensor."""


class _Lazy:
    """A module that is imported when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)  # inspecting a module that holds this imports nothing
        module = sys.modules.get(self._name) or importlib.import_module(self._name)
        return getattr(module, attribute)


cupy, cupyx, special = _Lazy("cupy"), _Lazy("cupyx"), _Lazy("cupyx.scipy.special")


class _Thread(threading.local):
    current: int | None = None  # CUDA keeps a current device for each thread


index: int | None = None  # of the GPU in use; None until there is one
_is_inherited = False  # whether it was chosen before a fork
_thread = _Thread()
_waiting_checks: list[tuple[Array, Callable[[Any], None]]] = []


@functools.cache
def missing() -> str | None:
    """What keeps CUDA from working here, or None."""
    try:
        runtime = importlib.import_module("cupy").cuda.runtime
        importlib.import_module(NVRTC)
    except ImportError as error:
        return f"minitorch's `cuda` extra is not installed ({error})"
    if not runtime.driverGetVersion():
        return "no NVIDIA driver is installed"
    try:
        faults = [_too_old(runtime, number) for number in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        if "InsufficientDriver" in str(error):
            return f"the NVIDIA driver is too old for this build of CuPy ({error})"
        return f"the NVIDIA driver finds no GPU ({error})"
    return None if None in faults else next(iter(faults), "the NVIDIA driver finds no GPU")


def _too_old(runtime: Any, number: int) -> str | None:
    properties = runtime.getDeviceProperties(number)
    architecture = 10 * properties["major"] + properties["minor"]
    if architecture >= OLDEST_ARCHITECTURE:
        return None
    return (
        f"cuda:{number} is an sm_{architecture}, and NVRTC needs sm_{OLDEST_ARCHITECTURE} or later"
    )


def require(op: str, wanted: int | None = None) -> int:
    """The index of a GPU that exists: `wanted`, or else the one in use, or else the first."""
    if reason := missing():
        raise DeviceError(f"{op}: CUDA is not available, for {reason}. Use 'cpu'.")
    if index is not None and wanted in (None, index):
        return index
    wanted = wanted or 0
    if wanted >= (count := cupy.cuda.runtime.getDeviceCount()):
        raise DeviceError(f"{op}: there is no cuda:{wanted}, for the driver finds {count} GPU(s)")
    if reason := _too_old(cupy.cuda.runtime, wanted):
        raise DeviceError(f"{op}: {reason}. Choose another GPU with cuda.set_device.")
    return wanted


def choose(op: str, wanted: int | None) -> int:
    """Like `require`, but the first choice holds for good."""
    global index
    chosen = require(op, wanted)
    if index is not None and chosen != index:
        raise DeviceError(
            f"{op}: a process uses one GPU, and this one has cuda:{index}, so it cannot use "
            f"cuda:{chosen}. Start a process for each GPU, and call cuda.set_device first."
        )
    index = chosen
    make_current()
    return chosen


def make_current() -> None:
    if _thread.current != index:
        if _is_inherited:
            raise DeviceError(
                "CUDA cannot be used in a forked process whose parent used it. In a DataLoader's "
                "workers, keep the data on the CPU, or pass multiprocessing_context='spawn'."
            )
        cupy.cuda.Device(index).use()
        _thread.current = index


def _after_fork() -> None:
    global _is_inherited
    _is_inherited, _thread.current = index is not None, None


os.register_at_fork(after_in_child=_after_fork)


def is_array(value: Any) -> bool:
    return "cupy" in sys.modules and isinstance(value, cupy.ndarray)


def module_of(array: Any) -> Any:
    """NumPy or CuPy, for a kernel that serves the arrays of both."""
    return np if isinstance(array, np.ndarray | np.generic) else cupy


def empty(shape: Shape, dtype: np.dtype, order: Order = None) -> Array:
    """An uncleared array from CuPy's caching allocator."""
    array = cupy.empty(shape, dtype)
    return array if order is None else view(array, shape, shapes.dense_strides(shape, order))


def view(array: Array, shape: Shape, strides: Shape, start: int = 0, dtype: Any = None) -> Array:
    """Other strides over an array's memory, from `start` bytes in. Nothing checks the bounds."""
    dtype = array.dtype if dtype is None else dtype
    steps = tuple([stride * dtype.itemsize for stride in strides])
    return cupy.ndarray(shape, dtype, array.data + start, steps)


def as_bits(array: Any) -> Any:
    """16-bit floats as integers, which move alike. CuPy's bfloat16 has gaps."""
    return array.view(np.int16) if array.itemsize == 2 else array


def upload(array: np.ndarray, order: Order = None, blocking: bool = True) -> Array:
    """A copy on the GPU. CuPy reads pinned memory as it lies, and keeps it until it is done."""
    in_order = array if order is None else array.transpose(order)
    copy = cupy.asarray(np.atleast_1d(as_bits(in_order)), order="C", blocking=blocking)
    return view(copy, array.shape, shapes.dense_strides(array.shape, order), dtype=array.dtype)


def download(array: Array, order: Order = None) -> np.ndarray:
    """A copy on the host, once the GPU has caught up."""
    make_current()
    _run_checks()
    if order is None:
        return as_bits(array).get().view(array.dtype)
    return download(array.transpose(order)).transpose(np.argsort(order))


def synchronize() -> None:
    if index is not None:
        make_current()
        cupy.cuda.Device(index).synchronize()
        _run_checks()


def check_later(value: Array, check: Callable[[Any], None]) -> None:
    """Call `check` on a 0-d array's value when the host next has to wait for the GPU anyway."""
    _waiting_checks.append((value, check))
    if len(_waiting_checks) > MOST_WAITING_CHECKS:
        _run_checks()


def _run_checks() -> None:
    checks, _waiting_checks[:] = _waiting_checks[:], []
    for value, check in checks:
        try:
            check(value.item())
        except Exception as error:
            error.add_note("That op ran earlier, on the GPU. What it gave cannot be trusted.")
            raise
