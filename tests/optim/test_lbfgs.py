"""L-BFGS against PyTorch's: every point at which it evaluates the objective."""

import pytest
import torch
from oracle import assert_same, make_operands
from test_steps import moved_to

import minitorch

OBJECTIVES = {
    "valley": lambda a, b: (100 * (a[1:] - a[:-1] ** 2) ** 2 + (1 - a[1:]) ** 2).sum() + b.std(),
    "waves": lambda a, b: (3 * a).sin().sum() + (a * a).sum() / 10 + (b - a[:3]).pow(4).sum(),
    "far": lambda a, b: ((a - 300) ** 2 + 1).sqrt().sum(),
}


def descend(params, optimizer, objective, steps):
    visited = []

    def closure():
        optimizer.zero_grad()
        visited.append([p.detach().clone() for p in params])
        loss = objective(*params)
        loss.backward()
        return loss

    return [optimizer.step(closure).detach() for _ in range(steps)], visited


def build(lib, dtype="float64", **options):
    params = make_operands(lib, [(5,), (2, 3)], dtype)
    return params, lib.optim.LBFGS(params, **options)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 4},
        {"lr": 0.05, "max_iter": 9, "max_eval": 5, "history_size": 2},
        {"line_search_fn": "strong_wolfe", "max_iter": 6},
        {"line_search_fn": "strong_wolfe", "max_iter": 1},
        {"line_search_fn": "strong_wolfe", "max_iter": 4, "max_eval": 40, "lr": 50},
        {"line_search_fn": "strong_wolfe", "max_iter": 4, "lr": 0.01, "history_size": 3},
        {"line_search_fn": "strong_wolfe", "tolerance_grad": 0.5, "tolerance_change": 0.1},
    ],
    ids=str,
)
def test_path(objective, options):
    def run(lib):
        return descend(*build(lib, **options), OBJECTIVES[objective], 3)

    assert_same(run(minitorch), run(torch), 1e-6)  # rounding grows along the path


def test_converges_in_float32():
    params, optimizer = build(minitorch, "float32", line_search_fn="strong_wolfe")
    losses, _ = descend(params, optimizer, lambda a, b: ((a - 2) ** 2).sum() + b.cosh().sum(), 3)
    assert losses[-1].item() == pytest.approx(6)


@pytest.mark.parametrize(("source", "target"), [(torch, minitorch), (minitorch, torch)])
def test_state_moves_both_ways(source, target):
    old, new = build(source, max_iter=4, line_search_fn="strong_wolfe"), build(target)
    descend(*old, OBJECTIVES["valley"], 2)
    for p, saved in zip(new[0], old[0], strict=True):
        p.data.copy_(moved_to(target, saved))
    new[1].load_state_dict(moved_to(target, old[1].state_dict()))
    found = {source: old, target: new}
    found = {lib: descend(*found[lib], OBJECTIVES["valley"], 2) for lib in found}
    assert_same(found[minitorch], found[torch], 1e-6)
