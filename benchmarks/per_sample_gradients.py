#!/usr/bin/env python3
"""Time `vmap(grad(...))` of small conv nets in minitorch and in PyTorch, side by side.

    python per_sample_gradients.py [MODEL ...] [--batch N] [--least RATIO]

Both run the same source, and take turns in short bursts. The speed-up is the median ratio. It
counts only if the two give the same gradients.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from timing import keep_pages, speed_up, take_turns
from train_step import set_weights
from workloads import images, labels

import minitorch


def digits(nn: Any) -> tuple[Any, tuple[int, ...]]:
    """Most of its weights are in a linear layer."""
    layers = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers), (1, 28, 28)


def strided(nn: Any) -> tuple[Any, tuple[int, ...]]:
    """So small that the transforms' own work shows."""
    layers = [nn.Conv2d(1, 16, 8, 2, 3), nn.Tanh(), nn.MaxPool2d(2, 1)]
    layers += [nn.Conv2d(16, 32, 4, 2), nn.Tanh(), nn.MaxPool2d(2, 1)]
    layers += [nn.Flatten(), nn.Linear(512, 32), nn.Tanh(), nn.Linear(32, 10)]
    return nn.Sequential(*layers), (1, 28, 28)


def group_norm(nn: Any) -> tuple[Any, tuple[int, ...]]:
    layers = []
    for cin, cout in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(cin, cout, 3, padding=1), nn.GroupNorm(8, cout), nn.ReLU()]
        layers.append(nn.AvgPool2d(2))
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)]
    return nn.Sequential(*layers), (3, 32, 32)


MODELS = {model.__name__: model for model in (digits, strided, group_norm)}


def per_sample_gradients(lib: Any, name: str, batch: int) -> Callable[[], dict[str, Any]]:
    model, shape = MODELS[name](lib.nn)
    set_weights(lib, model)
    weights = {key: parameter.detach() for key, parameter in model.named_parameters()}
    inputs, targets = lib.from_numpy(images(batch, *shape)), lib.from_numpy(labels(10, batch))

    def loss(weights: dict[str, Any], image: Any, label: Any) -> Any:
        scores = lib.func.functional_call(model, weights, image.unsqueeze(0))
        return lib.nn.functional.cross_entropy(scores, label.unsqueeze(0))

    gradients = lib.func.vmap(lib.func.grad(loss), in_dims=(None, 0, 0))
    return lambda: gradients(weights, inputs, targets)


def compare(name: str, batch: int, rounds: int) -> float:
    """Print one model's line. Return its speed-up, or 0 if the gradients differ."""
    runs = {lib.__name__: per_sample_gradients(lib, name, batch) for lib in (torch, minitorch)}
    theirs, ours = (run() for run in runs.values())
    for key, expected in theirs.items():
        error = np.linalg.norm(ours[key].numpy() - expected.numpy())
        if not error <= 5e-3 * np.linalg.norm(expected.numpy()):
            print(f"{name:12} FAILS: the gradients of {key} differ", flush=True)
            return 0.0
    del theirs, ours
    times = take_turns(runs, rounds)
    speedup = speed_up(times["minitorch"], times["torch"])
    ms = [1e3 * statistics.median(seconds) for seconds in times.values()]
    print(f"{name:12} PyTorch {ms[0]:8.2f} ms | minitorch {ms[1]:8.2f} ms | {speedup:.2f}x")
    return speedup


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--least", type=float, default=0.0, help="speed-up for each to reach")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    keep_pages()
    least = min([compare(name, args.batch, args.rounds) for name in args.models])
    print(f"speed-up over PyTorch: least {least:.2f}x")
    return 0 if least and least >= args.least else 1


if __name__ == "__main__":
    sys.exit(main())
