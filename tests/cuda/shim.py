"""Runs CUDA kernels on the host: the same source, in a loop over blocks and threads."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from minitorch.kernels.cuda import compiler, launching

HEADER = Path(__file__).with_name("shim.h")
LIBRARIES = Path(__file__).parents[2] / "build" / "shim"
CXX = shlex.split(os.environ.get("CXX", "c++"))
# A GPU's integers wrap. shim.h handles the sanitizer's reports, so its library is not linked.
FLAGS = ["-std=c++17", "-fPIC", "-fwrapv", "-fno-exceptions", "-fsanitize=alignment", "-w"]
FAULTS = {1: "misaligned address", 2: "the argument does not have the size of its struct"}

_launchers = {}


def install(monkeypatch):
    """Until the test ends, kernels run on the host memory that `array.data.ptr` points to."""
    monkeypatch.setattr(launching, "load", load)


def load(kernel):
    if kernel not in _launchers:
        prepare([kernel])
    return _launchers[kernel]


def prepare(kernels):
    """Build many kernels at once, which is far quicker than one by one."""
    kernels = [kernel for kernel in dict.fromkeys(kernels) if kernel not in _launchers]
    if kernels:
        exports = "".join(f"SHIM_EXPORT({kernel.symbol})\n" for kernel in kernels)
        # PyDLL keeps the GIL, which guards the thread's number.
        library = ctypes.PyDLL(_library(launching.program(kernels) + exports))
        _launchers.update({kernel: _launcher(library, kernel) for kernel in kernels})


def _launcher(library, kernel):
    function = getattr(library, f"shim_{kernel.symbol}")
    function.argtypes = [ctypes.c_uint, ctypes.c_uint, ctypes.c_char_p, ctypes.c_ulong]

    def launcher(blocks, threads, argument):
        assert 0 < blocks < 2**31 and 0 < threads <= 1024 and len(argument) <= 4096, "CUDA's limits"
        if status := function(blocks, threads, argument, len(argument)):
            raise RuntimeError(f"{kernel.symbol}: {FAULTS[status]}")

    return launcher


def _library(source):
    key = repr((source, compiler.headers(), HEADER.read_text(), CXX, FLAGS))
    library = LIBRARIES / f"{hashlib.sha256(key.encode()).hexdigest()}.so"
    if not library.exists():
        LIBRARIES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=LIBRARIES) as folder:
            Path(folder, "kernels.cpp").write_text(source)
            includes = ["-include", HEADER, "-I", Path(compiler.__file__).parent]
            subprocess.run([*CXX, *FLAGS, *includes, "-c", "kernels.cpp"], cwd=folder, check=True)
            subprocess.run([*CXX, "-shared", "kernels.o", "-o", "draft"], cwd=folder, check=True)
            Path(folder, "draft").replace(library)
    return library
