"""Sets the native runtime up: the instruction set, the number of threads and the float mode."""

import contextlib
import math
import operator
import os
from pathlib import Path

from threadpoolctl import ThreadpoolController

from minitorch import _native

_user_chose_threads = False


def get_num_threads() -> int:
    """How many threads a kernel may use."""
    return _native.num_threads()


def set_num_threads(count: int) -> None:
    """Limit the threads that a kernel may use, and those of NumPy's and SciPy's BLAS."""
    global _user_chose_threads
    _native.set_num_threads(operator.index(count))
    blas().limit(limits=get_num_threads())
    _user_chose_threads = True


def set_default_num_threads(count: int) -> None:
    """Like `set_num_threads`, but gives way to a call of that and to OMP_NUM_THREADS."""
    if not _user_chose_threads:
        _native.set_num_threads(count)
        cap_blas_threads()


def cap_blas_threads() -> None:
    """No BLAS that has been loaded may have more threads than a kernel."""
    for library in blas().lib_controllers:
        if library.num_threads > get_num_threads():  # its own variables may have asked for fewer
            library.set_num_threads(get_num_threads())


def blas() -> ThreadpoolController:
    """Each BLAS that has been loaded so far."""
    return ThreadpoolController().select(user_api="blas")


def set_flush_denormal(mode: bool) -> bool:
    """Treat subnormal floats as zero, on this thread and in the kernels that it calls.

    Some CPUs take a hundred times as long over them. Returns True: every CPU has the mode.
    """
    _native.set_flush_subnormals(bool(mode))
    return True


def _physical_cores() -> int:
    """The cores that this process may run on, counting hardware threads of one core once."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cpus = os.sched_getaffinity(0)
    try:
        siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        return len({Path(siblings.format(cpu)).read_text() for cpu in cpus})
    except OSError:
        return len(cpus)


def cgroup_quota(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> float:
    """The tightest CPU quota on this process's control groups and their parents, in cores."""
    quota = math.inf
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one tree with no name; version 1 has one for each controller.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        path = Path(group.lstrip("/"))
        for folder in (path, *path.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join((root / controllers / folder / name).read_text() for name in files)
                allowed, period = map(int, text.split())
                if allowed > 0:
                    quota = min(quota, allowed / period)
    return quota


def available_cores() -> int:
    """The cores that affinity and cgroup quotas leave to this process."""
    return math.ceil(min(_physical_cores(), cgroup_quota()))


def configure() -> None:
    """Apply MINITORCH_ISA and OMP_NUM_THREADS."""
    global _user_chose_threads
    if isa := os.environ.get("MINITORCH_ISA"):
        if isa not in _native.supported_isas():
            choices = ", ".join(_native.supported_isas())
            raise RuntimeError(f"MINITORCH_ISA={isa}: this CPU runs only {choices}")
        _native.set_isa(isa)
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked):
        set_default_num_threads(int(asked))
        _user_chose_threads = True
    set_default_num_threads(available_cores())
