"""Large elementwise ops on a GPU, forward and backward, beside PyTorch's CUDA kernels.

Fails if any has less than 0.9 of PyTorch's bandwidth. Without a GPU it does nothing.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import minitorch

LEAST_RATIO = 0.9
DTYPES = ("float32", "float16", "bfloat16")
ROW = 1024
# Each op, with how many full-sized arrays it must move: forward, and backward. The backward of a
# sum moves none, and that of a broadcast is a reduction, so neither is timed.
OPS = {
    "add": (lambda a, b: a + b, 3, 0),
    "sub": (lambda a, b: a - b, 3, 2),
    "mul": (lambda a, b: a * b, 3, 5),
    "div": (lambda a, b: a / b, 3, 5),
    "pow": (lambda a, b: a**b, 3, 6),
    "scale": (lambda a: a * 3.0, 2, 2),
    "relu": (lambda a: a.relu(), 2, 3),
    "sigmoid": (lambda a: a.sigmoid(), 2, 3),
    "add a row": (lambda a: a + a[0], 2, 0),
}

Runs = dict[str, Callable[[], Any]]


def passes(lib: Any, name: str, dtype: str, elements: int) -> Runs:
    function = OPS[name][0]

    def filled() -> Any:
        row = lib.linspace(0.5, 1.5, ROW).to("cuda", getattr(lib, dtype))
        return row.expand(elements // ROW, ROW).contiguous()

    inputs = [filled().requires_grad_() for _ in range(function.__code__.co_argcount)]
    output, seed = function(*inputs), filled()
    constants = [x.detach() for x in inputs]
    return {
        "forward": lambda: function(*constants),
        "backward": lambda: lib.autograd.grad(output, inputs, seed, retain_graph=True),
    }


def seconds(lib: Any, run: Callable[[], Any], calls: int) -> float:
    run()  # compiles, and fills the allocator's cache
    lib.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    lib.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def compare(other: Any, name: str, dtype: str, elements: int, calls: int = 30) -> list[float]:
    """Our bandwidth over the other library's, for each pass. They take turns."""
    libraries = [(lib, passes(lib, name, dtype, elements)) for lib in (minitorch, other)]
    ratios = []
    for which, arrays in zip(("forward", "backward"), OPS[name][1:], strict=True):
        if not arrays:
            continue
        rounds = [[seconds(lib, runs[which], calls) for lib, runs in libraries] for _ in range(5)]
        gigabytes = arrays * elements * getattr(minitorch, dtype).itemsize / 1e9
        ours, theirs = (gigabytes / statistics.median(times) for times in zip(*rounds, strict=True))
        ratios.append(ours / theirs)
        print(f"{name:10} {which:9} {dtype:9} {ours:9.0f} {theirs:8.0f} {ratios[-1]:6.2f}x")
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2**17, help=f"of {ROW} elements (needs 10 GB)")
    elements = parser.parse_args().rows * ROW
    if not minitorch.cuda.is_available():
        print("Skipped: minitorch has no GPU here.")
        return 0
    import torch

    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU. Install a CUDA build of it.")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {elements} elements")
    print(f"{'GB/s':30} minitorch  PyTorch")
    ratios = [r for dtype in DTYPES for name in OPS for r in compare(torch, name, dtype, elements)]
    print(f"The lowest ratio is {min(ratios):.2f}x, and must be {LEAST_RATIO}x or more.")
    return int(min(ratios) < LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
