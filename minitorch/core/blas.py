"""NumPy and SciPy each bring a BLAS with threads of its own. They must not fight our pool."""

import contextlib
import functools
import importlib
from collections.abc import Iterator
from typing import Any

from minitorch.core import runtime

# After a job, OpenBLAS's threads spin for some 30 ms on the cores that our next kernels need. Only
# a job of about this many operations gains more from them than that loses.
_WORTH_THREADS = 2e9


@functools.cache
def _libraries() -> list[Any]:
    return runtime.blas().lib_controllers


@functools.cache
def scipy(module: str) -> Any:
    """A part of SciPy, which takes long to import. Its BLAS gets no more threads than we have."""
    imported = importlib.import_module(f"scipy.{module}")
    runtime.cap_blas_threads()
    _libraries.cache_clear()
    return imported


@contextlib.contextmanager
def threads_for(operations: float) -> Iterator[None]:
    """Keeps jobs of this size on the calling thread, unless they are large."""
    libraries = _libraries() if operations < _WORTH_THREADS else []
    limited = [(library, count) for library in libraries if (count := library.num_threads) > 1]
    for library, _ in limited:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in limited:
            library.set_num_threads(count)
