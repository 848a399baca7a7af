"""Time the three passes of convolution on layers of real networks, beside PyTorch.

    python benchmarks/conv_passes.py [--direct]

Our activations are already blocked (a first layer's stay plain), and packing the weights counts.
PyTorch gets the better of contiguous and channels-last. The share of the FMA peak counts a direct
convolution's operations, so Winograd can pass 100%. --direct turns Winograd off.
"""

import argparse
import ctypes
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from timing import keep_pages, speed_up, take_turns

import minitorch as mt
from minitorch.core.layouts import BLOCKED_FORMATS

PASSES = ("forward", "input", "weight")
LEAST, MEAN = 0.75, 0.95


class Layer(NamedTuple):
    name: str
    input: tuple[int, ...]
    channels: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1

    @property
    def weight(self) -> tuple[int, ...]:
        return (self.channels, self.input[1] // self.groups, *[self.kernel] * (len(self.input) - 2))

    @property
    def options(self) -> tuple[Any, ...]:
        steps = (self.stride, self.dilation * (self.kernel - 1) // 2, self.dilation)
        return (*([step] * (len(self.input) - 2) for step in steps), self.groups)


LAYERS = [
    Layer("mnist first", (64, 1, 28, 28), 32, 3),
    Layer("mnist second", (64, 32, 14, 14), 64, 3),
    Layer("lenet 5x5", (64, 6, 14, 14), 16, 5),
    Layer("resnet20 first", (64, 3, 32, 32), 16, 3),
    Layer("resnet20 16", (64, 16, 32, 32), 16, 3),
    Layer("resnet20 down", (64, 16, 32, 32), 32, 3, 2),
    Layer("resnet20 64", (64, 64, 8, 8), 64, 3),
    Layer("resnet18 stem", (8, 3, 224, 224), 64, 7, 2),
    Layer("resnet18 64", (8, 64, 56, 56), 64, 3),
    Layer("resnet18 down", (8, 128, 28, 28), 256, 3, 2),
    Layer("resnet18 skip", (8, 128, 28, 28), 256, 1, 2),
    Layer("resnet18 512", (32, 512, 4, 4), 512, 3),
    Layer("resnet50 reduce", (8, 256, 56, 56), 64, 1),
    Layer("resnet50 expand", (8, 256, 14, 14), 1024, 1),
    Layer("resnext groups", (8, 256, 28, 28), 256, 3, groups=32),
    Layer("mobilenet 1x1", (32, 24, 32, 32), 144, 1),
    Layer("mobilenet depthwise", (32, 144, 16, 16), 144, 3, groups=144),
    Layer("mobilenet down", (32, 96, 32, 32), 96, 3, 2, groups=96),
    Layer("efficientnet 5x5", (16, 240, 14, 14), 240, 5, groups=240),
    Layer("densenet growth", (32, 128, 16, 16), 32, 3),
    Layer("dcgan 4x4", (64, 64, 16, 16), 128, 4, 2),
    Layer("deeplab dilated", (4, 128, 33, 33), 128, 3, dilation=4),
    Layer("tcn dilated", (32, 64, 512), 64, 5, dilation=4),
    Layer("wav2vec down", (4, 256, 1600), 256, 3, 2),
    Layer("unet3d", (4, 16, 16, 16, 16), 32, 3),
]
WIDE = ("resnet18 64", "resnet18 down", "resnet18 512", "resnet50 expand")


def fma_peak() -> float:
    """Operations a second, on all our threads."""
    flags = {"avx512": ["-mavx512f"], "avx2": ["-mavx2", "-mfma"]}.get(mt._native.active_isa(), [])
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("fma_peak.cpp"), f"{folder}/peak.so"
        command = [os.environ.get("CXX", "c++"), "-O2", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run([*command, *flags, source, "-o", library], check=True)
        burn = ctypes.CDLL(library).burn
    burn.restype = ctypes.c_double

    def work(_: int) -> float:
        return burn(ctypes.c_long(10**7), ctypes.c_float(0.5), ctypes.byref(ctypes.c_float()))

    rates = []
    with ThreadPoolExecutor(mt.get_num_threads()) as pool:
        for _ in range(10):
            start = time.perf_counter()
            operations = sum(pool.map(work, range(mt.get_num_threads())))
            rates.append(operations / (time.perf_counter() - start))
    return max(rates)


def our_passes(layer: Layer, dtype: Any = mt.float32) -> dict[str, Callable[[], Any]]:
    rank, options = len(layer.input) - 2, layer.options
    forward = getattr(mt, f"conv{rank}d")
    backward = [getattr(mt.nn.grad, f"conv{rank}d_{name}") for name in PASSES[1:]]
    if dtype is mt.int16:
        forward, *backward = mt.int_conv, mt.int_conv_input, mt.int_conv_weight
    x, w = (mt.randn(shape).mul(9).to(dtype) for shape in (layer.input, layer.weight))
    blocked = BLOCKED_FORMATS[x.ndim]
    g = mt.randn(forward(x, w, None, *options).shape).mul(9).to(dtype).to_opaque(blocked)
    x = x.to_opaque(blocked) if x.shape[1] > 4 else x
    return {
        "forward": lambda: forward(x, w, None, *options),
        "input": lambda: backward[0](x.shape, w, g, *options),
        "weight": lambda: backward[1](x, w.shape, g, *options),
    }


def their_passes(layer: Layer, channels_last: bool) -> dict[str, Callable[[], Any]]:
    def arrange(t: torch.Tensor) -> torch.Tensor:
        return t.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else t

    *steps, groups = layer.options
    geometry = (*steps, False, [0] * len(steps[0]), groups)
    x, w = arrange(torch.randn(layer.input)), arrange(torch.randn(layer.weight))
    g = arrange(torch.randn(torch.convolution(x, w, None, *geometry).shape))
    backward = torch.ops.aten.convolution_backward
    return {
        "forward": lambda: torch.convolution(x, w, None, *geometry),
        "input": lambda: backward(g, x, w, None, *geometry, [True, False, False]),
        "weight": lambda: backward(g, x, w, None, *geometry, [False, True, False]),
    }


def compare(layer: Layer, peak: float) -> list[float]:
    contenders = {"ours": our_passes(layer)}
    contenders |= {"plain": their_passes(layer, False), "last": their_passes(layer, True)}
    operations = 2 * contenders["ours"]["forward"]().numel() * math.prod(layer.weight[1:])
    ratios, cells = [], []
    for name in PASSES:
        seconds = take_turns({who: passes[name] for who, passes in contenders.items()})
        ratios.append(speed_up(*seconds.values()))
        ours = statistics.median(seconds["ours"])
        cells.append(f"{ours * 1e3:7.2f} ms {ratios[-1]:5.2f}x {operations / ours / peak:4.0%}")
    print(f"{layer.name:20}", *cells, sep=" | ", flush=True)
    return ratios


def compare_integers(layer: Layer) -> list[float]:
    floats, integers = our_passes(layer), our_passes(layer, mt.int16)
    races = [take_turns({"integers": integers[name], "floats": floats[name]}) for name in PASSES]
    ratios = [speed_up(*seconds.values()) for seconds in races]
    print(f"{layer.name:20}", *(f"{ratio:5.2f}x" for ratio in ratios), sep=" | ", flush=True)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--direct", action="store_true", help="turn Winograd off")
    mt.backends.winograd.enabled = not parser.parse_args().direct
    keep_pages()
    peak = fma_peak()
    print(
        f"{mt._native.active_isa()}, {mt.get_num_threads()} threads, peak {peak / 1e9:.0f} GFLOP/s"
    )
    print("time, speed-up and share of the peak, for the passes", *PASSES)
    ratios = [ratio for layer in LAYERS for ratio in compare(layer, peak)]
    mean = statistics.geometric_mean(ratios)
    print(f"over PyTorch's better format: mean {mean:.2f}x, least {min(ratios):.2f}x")

    print("int16 over our direct float32 kernel")
    mt.backends.winograd.enabled = False
    integers = [r for layer in LAYERS if layer.name in WIDE for r in compare_integers(layer)]
    return 0 if mean >= MEAN and min(ratios) >= LEAST and min(integers) >= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
