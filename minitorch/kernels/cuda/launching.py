"""A kernel, from its source to its launch."""

import functools
import hashlib
import re
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minitorch.core.gpu import cupy
from minitorch.kernels.cuda import compiler, geometry

# Takes the number of blocks, the threads in each, and the bytes of the kernel's argument.
Launcher = Callable[[int, int, bytes], None]

_ENTRY_POINT = """\
namespace minitorch::{symbol}_parts {{
{body}
}}
extern "C" __global__ void __launch_bounds__({threads})
{symbol}(const minitorch::{symbol}_parts::Launch launch) {{
  launch.run();
}}
"""


class Kernel(NamedTuple):
    """`body` builds on `header`, a file of this folder, and defines a struct named Launch.

    That is the kernel's one argument, and each thread calls its `run()`.
    """

    name: str
    header: str
    body: str

    @property
    def symbol(self) -> str:
        """The name that profilers show."""
        digest = hashlib.sha256(f"{self.header}{self.body}".encode()).hexdigest()
        return f"{re.sub('[^A-Za-z0-9]', '_', self.name)}_{digest[:10]}"

    def launch(self, threads: int, words: Sequence[int | float]) -> None:
        """Queue at least this many threads. `words` are the fields of Launch, each 8 bytes."""
        if threads:
            codes = ["d" if isinstance(w, float) else "q" if w < 0 else "Q" for w in words]
            argument = struct.pack("".join(codes), *words)
            load(self)(geometry.blocks(threads), geometry.THREADS_PER_BLOCK, argument)


def program(kernels: Sequence[Kernel]) -> str:
    """The source of these kernels."""
    includes = [f'#include "{header}"\n' for header in sorted({k.header for k in kernels})]
    entry_points = [
        _ENTRY_POINT.format(symbol=k.symbol, body=k.body, threads=geometry.THREADS_PER_BLOCK)
        for k in kernels
    ]
    return "\n".join([*includes, *entry_points])


@functools.cache
def load(kernel: Kernel) -> Launcher:
    """It launches on CuPy's current stream, and so in order with CuPy's own work."""
    module = cupy.cuda.Module()
    architecture = f"sm_{cupy.cuda.Device().compute_capability}"
    module.load(compiler.cached_cubin(program([kernel]), architecture))
    function = module.get_function(kernel.symbol)  # which keeps its module loaded

    def launcher(blocks: int, threads: int, argument: bytes) -> None:
        # CuPy passes a NumPy array of one element by value.
        function((blocks,), (threads,), (np.frombuffer(argument, f"V{len(argument)}"),))

    return launcher
