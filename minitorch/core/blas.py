"""NumPy and SciPy each bring a BLAS with threads of its own. They must not fight our pool."""

import functools
import importlib
from typing import Any

from minitorch.core import runtime


@functools.cache
def scipy(module: str) -> Any:
    """A part of SciPy, which takes long to import. Its BLAS gets no more threads than we have."""
    imported = importlib.import_module(f"scipy.{module}")
    runtime.cap_blas_threads()
    return imported
