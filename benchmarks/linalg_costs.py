#!/usr/bin/env python3
"""Time linear algebra with its backward pass, on one large matrix and on many small ones.

    python linalg_costs.py [WORD ...]

A figure is PyTorch's time over minitorch's, so above 1 is faster.
"""

import functools
import sys
from typing import Any

import numpy as np
import torch
from timing import keep_pages, race

import minitorch

SHAPES = [(4, 4), (10000, 3, 3), (256, 16, 16), (512, 512)]
FUNCTIONS = {
    "cholesky": lambda linalg, a: linalg.cholesky(a),
    "solve": lambda linalg, a: linalg.solve(a, a[..., :1]),
    "solve_triangular": lambda linalg, a: linalg.solve_triangular(a, a[..., :1], upper=False),
    "inv": lambda linalg, a: linalg.inv(a),
    "slogdet": lambda linalg, a: linalg.slogdet(a).logabsdet,
    "lu_factor": lambda linalg, a: linalg.lu_factor(a).LU,
    "qr": lambda linalg, a: linalg.qr(a).Q,
    "svd": lambda linalg, a: linalg.svd(a).U,
    "eigh": lambda linalg, a: linalg.eigh(a).eigenvectors,
    "matrix_exp": lambda linalg, a: linalg.matrix_exp(a),
}


def step(t: Any, name: str, a: Any) -> None:
    t.autograd.grad(FUNCTIONS[name](t.linalg, a).sum(), a)


def main(words: list[str]) -> None:
    print(f"{'':18}", *(f"{'x'.join(map(str, shape)):>10}" for shape in SHAPES))
    for name in (name for name in FUNCTIONS if not words or name in words):
        ratios = []
        for shape in SHAPES:
            x = np.random.default_rng(0).standard_normal(shape)
            definite = x @ x.mT / shape[-1] + np.eye(shape[-1])
            runs = {
                t.__name__: functools.partial(step, t, name, t.tensor(definite).requires_grad_())
                for t in (torch, minitorch)
            }
            seconds = race(runs)
            ratios.append(seconds["torch"] / seconds["minitorch"])
        print(f"{name:18}", *(f"{ratio:9.2f}x" for ratio in ratios), flush=True)


if __name__ == "__main__":
    keep_pages()
    main(sys.argv[1:])
