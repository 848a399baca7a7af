"""The costs around a step: small ops, start-up, inference, threads, batch size, subnormals."""

import resource
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import keep_pages, race, speed_up, take_turns
from workloads import WORKLOADS

import minitorch

START = "import {} as t; t.optim.SGD([t.ones(1, requires_grad=True)], lr=1).zero_grad()"


def report(what: str, figure: float, low: float = 0, high: float = np.inf) -> bool:
    target = f"at least {low}" if low else f"at most {high}"
    print(f"{what:58} {figure:6.2f}  ({target})", flush=True)
    return low <= figure <= high


def training_step(name: str, batch: int | None = None, scale: float = 1) -> Callable[[], None]:
    work = WORKLOADS[name](minitorch)
    for parameter in work.model.parameters():
        parameter.data *= scale
    optimizer = work.optimizer(work.model.parameters())
    x, y = (
        minitorch.tensor(array[np.arange(batch or len(array)) % len(array)])
        for array in (work.inputs, work.targets)
    )

    def step() -> None:
        optimizer.zero_grad()
        minitorch.nn.functional.cross_entropy(work.model(x), y).backward()
        optimizer.step()

    return step


def small_add(torch: Any, requires_grad: bool) -> bool:
    def adding(lib: Any) -> Callable[[], None]:
        a, b = (lib.ones(8, requires_grad=requires_grad) for _ in range(2))

        def run() -> None:
            for _ in range(1000):
                a + b

        return run

    seconds = race({"ours": adding(minitorch), "theirs": adding(torch)}, rounds=15)
    what = f"small add, grad={requires_grad}, {seconds['ours'] * 1e3:.2f} us, over PyTorch's"
    return report(what, seconds["ours"] / seconds["theirs"], high=2)


def start_up() -> bool:
    def seconds(library: str) -> float:
        code = f"import time; s = time.time(); {START.format(library)}; print(time.time() - s)"
        return statistics.median(
            float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3)
        )

    ours = seconds("minitorch")
    return report(
        f"import and first optimizer, {ours:.2f} s, over PyTorch's",
        ours / seconds("torch"),
        high=0.1,
    )


def inference(torch: Any, name: str) -> bool:
    def predicting(lib: Any, channels_last: bool = False) -> Callable[[], Any]:
        work = WORKLOADS[name](lib)
        model, x = work.model.eval(), lib.tensor(work.inputs[:1])
        if channels_last and x.ndim == 4:
            model, x = (item.to(memory_format=lib.channels_last) for item in (model, x))
        return lib.inference_mode()(lambda: model(x))

    seconds = race(
        {"ours": predicting(minitorch), "plain": predicting(torch), "last": predicting(torch, True)}
    )
    ours = seconds.pop("ours")
    return report(
        f"{name} inference at batch 1, {ours * 1e3:.2f} ms, speed-up",
        min(seconds.values()) / ours,
        low=1,
    )


def generation(torch: Any, width: int) -> bool:
    def generating(lib: Any) -> Callable[[], Any]:
        nn, F = lib.nn, lib.nn.functional
        sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
        blocks = [[nn.LayerNorm(width), *(nn.Linear(*size) for size in sizes)] for _ in range(4)]
        embed, head = nn.Embedding(2000, width), nn.Linear(width, 2000)

        def generate() -> int:
            token = lib.zeros(1, 1, dtype=lib.long)
            caches = [lib.zeros(2, 1, width // 32, 0, 32) for _ in blocks]
            for _ in range(64):
                x = embed(token)
                for i, (norm, qkv, out, up, down) in enumerate(blocks):
                    heads = qkv(norm(x)).view(1, 1, 3, -1, 32).permute(2, 0, 3, 1, 4)
                    caches[i] = lib.cat([caches[i], heads[1:]], 3)
                    x = x + out(F.scaled_dot_product_attention(heads[0], *caches[i]).view_as(x))
                    x = x + down(F.gelu(up(norm(x))))
                token = lib.multinomial(head(x)[:, -1].softmax(-1), 1)
            return token.item()

        return lib.inference_mode()(generate)

    seconds = race({"ours": generating(minitorch), "theirs": generating(torch)})
    what = f"64 tokens at width {width} with cached keys, {seconds['ours'] * 1e3:.1f} ms, speed-up"
    return report(what, seconds["theirs"] / seconds["ours"], low=1)


def second_thread() -> bool:
    step, threads = training_step("resnet18"), minitorch.get_num_threads()
    runs = {str(n): lambda n=n: (minitorch.set_num_threads(n), step()) for n in (2, 1)}
    seconds = take_turns(runs)
    minitorch.set_num_threads(threads)
    return report("resnet18, two threads over one", speed_up(*seconds.values()), low=1.6)


def busy_neighbour() -> bool:
    step = {"step": training_step("resnet20")}
    alone = race(step, burst=0.3)["step"]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            beside = race(step, burst=0.3)["step"]
        finally:
            neighbour.kill()
    return report("resnet20 beside one busy process, over alone", beside / alone, high=2.2)


def subnormals(name: str) -> bool:
    steps = {"normal": training_step(name), "tiny": training_step(name, scale=1e-38)}
    minitorch.set_flush_denormal(True)
    ratio = speed_up(*take_turns(steps).values())
    minitorch.set_flush_denormal(False)
    return report(f"{name} with subnormal weights flushed, over normal ones", ratio, high=1.2)


def measure_batch(batch: int) -> None:
    """In a process of its own, since the peak of memory never falls."""
    step = training_step("resnet20", batch)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = race({"step": step}, burst=0.3)["step"]
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)


def larger_batch() -> bool:
    small, large = (
        subprocess.check_output([sys.executable, __file__, n]).split() for n in ("32", "320")
    )
    ratios = [float(b) / float(a) for a, b in zip(small, large, strict=True)]
    passed = [
        report(f"resnet20, batch 320 over 32, {w}", r, high=11)
        for w, r in zip(("time", "memory"), ratios, strict=True)
    ]
    return all(passed)


def main() -> int:
    keep_pages()
    passed = [larger_batch()]  # before PyTorch's memory becomes the children's starting peak
    import torch

    passed += [small_add(torch, False), small_add(torch, True), start_up()]
    passed += [
        inference(torch, name) for name in ("mlp", "convnet", "resnet20", "resnet18", "mobilenet")
    ]
    passed += [generation(torch, width) for width in (128, 512)]
    passed += [subnormals(name) for name in ("mobilenet", "transformer", "recurrent")]
    return 0 if all([*passed, second_thread(), busy_neighbour()]) else 1


if __name__ == "__main__":
    sys.exit(measure_batch(int(sys.argv[1])) if sys.argv[1:] else main())
