"""Print the version, and what minitorch finds on this machine."""

import argparse
import platform

import numpy as np

import minitorch
from minitorch import _native
from minitorch.compat import version
from minitorch.core import gpu, runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(options: argparse.Namespace) -> int:
    isas = ", ".join(_native.supported_isas())
    facts = {
        "minitorch": f"{minitorch.__version__}, following PyTorch {version.__version__}",
        "Python": f"{platform.python_version()}, NumPy {np.__version__}",
        "instruction set": f"{_native.active_isa()} (this {platform.machine()} CPU runs {isas})",
        "threads": f"{runtime.get_num_threads()} (cores available: {runtime.available_cores()})",
        "MPI": _mpi(),
        "CUDA": _cuda(),
    }
    for name, fact in facts.items():
        print(f"{name:<17}{fact}")
    return 0


def _cuda() -> str:
    if reason := gpu.missing():
        return f"not available: {reason}"
    count = minitorch.cuda.device_count()
    return f"{count} x {minitorch.cuda.get_device_name()}, CuPy {gpu.cupy.__version__}"


def _mpi() -> str:
    try:
        import mpi4py

        mpi4py.rc.initialize = False  # the version can be read without joining a job
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # RuntimeError: mpi4py found no MPI library
        return f"not available ({str(error).splitlines()[0]}); it comes with the `mpi` extra"
    vendor, release = MPI.get_vendor()
    return f"{vendor} {'.'.join(map(str, release))}, mpi4py {mpi4py.__version__}"
