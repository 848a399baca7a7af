"""Every optimizer against PyTorch's, step for step."""

import inspect

import numpy as np
import pytest
import torch
from oracle import assert_same, dtype_name, make_operands, values

import minitorch

SHAPES = [(5, 3, 2, 2), (37,), (), (4, 0), (3, 6)]
COMMON = [{}, {"weight_decay": 0.1}, {"maximize": True, "weight_decay": 0.05}]
MOMENTS = {"betas": (0.7, 0.8), "eps": 1e-2}
DECOUPLED = {"weight_decay": 0.3, "decoupled_weight_decay": True}
OPTIONS = {
    "SGD": [
        {"momentum": 0.9},
        {"momentum": 0.8, "dampening": 0.3, "weight_decay": 0.1},
        {"momentum": 0.8, "nesterov": True, "maximize": True},
    ],
    "Adam": [MOMENTS, {"amsgrad": True, "betas": (0.5, 0.5)}, DECOUPLED],
    "AdamW": [MOMENTS, {"amsgrad": True, "betas": (0.5, 0.5), "foreach": True}],
    "Adadelta": [{"rho": 0.5, "eps": 1e-2}],
    "Adagrad": [{"lr_decay": 0.2, "initial_accumulator_value": 0.5, "eps": 1e-2}],
    "RMSprop": [{"momentum": 0.7}, {"centered": True, "alpha": 0.8, "momentum": 0.5, "eps": 0.1}],
    "Adamax": [MOMENTS],
    "NAdam": [MOMENTS, DECOUPLED, {"momentum_decay": 0.5}],
    "RAdam": [MOMENTS, DECOUPLED],
}
CASES = [(name, options) for name in OPTIONS for options in COMMON + OPTIONS[name]]
RICHEST = [(name, OPTIONS[name][-1]) for name in OPTIONS]
NATIVE = ["SGD", "Adam", "AdamW", "Adadelta", "Adagrad", "RMSprop"]


def build(lib, name, options, dtype="float32", channels_last=False):
    params = make_operands(lib, SHAPES, dtype)
    if channels_last:
        params[0].data = params[0].data.contiguous(memory_format=lib.channels_last)
    groups = [{"params": params[:-1]}, {"params": params[-1], "lr": 0.02}]
    return params, getattr(lib.optim, name)(groups, lr=0.05, **options)


def train(lib, params, optimizer, steps):
    """The second parameter joins late, and misses every third step."""
    history = []
    for step in steps:
        rng = np.random.default_rng(step + 1)
        optimizer.zero_grad()
        used = [p for i, p in enumerate(params) if i != 1 or step % 3]
        pulls = [lib.from_numpy(np.asarray(rng.standard_normal(tuple(p.shape)))) for p in used]
        sum((p * pull.to(p.dtype)).sum() for p, pull in zip(used, pulls, strict=True)).backward()
        optimizer.step()
        history.append([p.detach().clone() for p in params])
    return history


def in_order(value):
    if isinstance(value, dict):
        return {key: in_order(value[key]) for key in sorted(value)}
    return [in_order(item) for item in value] if isinstance(value, list) else value


def moved_to(lib, value):
    if isinstance(value, dict):
        return {key: moved_to(lib, item) for key, item in value.items()}
    if isinstance(value, list):
        return [moved_to(lib, item) for item in value]
    if isinstance(value, torch.Tensor | minitorch.Tensor):
        return lib.from_numpy(values(value).copy()).to(getattr(lib, dtype_name(value)))
    return value


def compare(name, options, tolerance, **how):
    def run(lib):
        params, optimizer = build(lib, name, options, **how)
        return train(lib, params, optimizer, range(9)), in_order(optimizer.state_dict())

    assert_same(run(minitorch), run(torch), tolerance)


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-7)])
def test_steps_and_state(name, options, dtype, tolerance):
    compare(name, options, tolerance, dtype=dtype)


@pytest.mark.parametrize(("name", "options"), RICHEST, ids=str)
def test_bfloat16_rounds_once_a_step(name, options):
    """PyTorch rounds after each op of a step, so the oracle is its float32 step, then rounded."""
    ours, our_optimizer = build(minitorch, name, options, "bfloat16")
    theirs, their_optimizer = build(torch, name, options)

    def round_all(*_):
        state = [t for s in their_optimizer.state.values() for t in s.values()]
        for tensor in (*theirs, *state, *(p.grad for p in theirs if p.grad is not None)):
            tensor.data.copy_(tensor.bfloat16())

    their_optimizer.register_step_pre_hook(round_all)
    train(minitorch, ours, our_optimizer, range(5))
    train(torch, theirs, their_optimizer, range(5))
    assert_same(ours, [p.bfloat16() for p in theirs])


@pytest.mark.parametrize(("name", "options"), RICHEST, ids=str)
def test_channels_last(name, options):
    compare(name, options, 1e-5, channels_last=True)


@pytest.mark.parametrize(("name", "options"), RICHEST, ids=str)
@pytest.mark.parametrize(("source", "target"), [(torch, minitorch), (minitorch, torch)])
def test_state_moves_both_ways(name, options, source, target):
    params, optimizer = build(source, name, options)
    train(source, params, optimizer, range(4))
    resumed_params, resumed = build(target, name, {})
    for p, saved in zip(resumed_params, params, strict=True):
        p.data.copy_(moved_to(target, saved))
    resumed.load_state_dict(moved_to(target, optimizer.state_dict()))
    found = {
        source: train(source, params, optimizer, range(4, 8)),
        target: train(target, resumed_params, resumed, range(4, 8)),
    }
    assert_same(found[minitorch], found[torch], 1e-5)


@pytest.mark.parametrize("name", NATIVE)
def test_a_group_is_one_native_call_even_with_state_saved_in_other_strides(name):
    params, optimizer = build(minitorch, name, OPTIONS[name][-1])
    train(minitorch, params, optimizer, range(2))
    params, resumed = build(minitorch, name, {}, channels_last=True)
    resumed.load_state_dict(optimizer.state_dict())
    train(minitorch, params, resumed, [1])
    with minitorch.profiler.trace() as events:
        resumed.step()
    assert [event.backend for event in events] == ["blocked", "blocked"]


@pytest.mark.parametrize("name", minitorch.optim.__all__)
def test_signatures(name):
    def parameters(lib):
        found = getattr(lib.optim, name)
        if inspect.ismodule(found):
            return found.__name__.partition(".")[2]
        return [(p.name, p.kind, p.default) for p in inspect.signature(found).parameters.values()]

    assert parameters(minitorch) == parameters(torch)


OBJECTIVES = {
    "valley": lambda a, b: (100 * (a[1:] - a[:-1] ** 2) ** 2 + (1 - a[1:]) ** 2).sum() + b.std(),
    "waves": lambda a, b: (3 * a).sin().sum() + (a * a).sum() / 10 + (b - a[:3]).pow(4).sum(),
    "far": lambda a, b: ((a - 300) ** 2 + a.pow(4) / 1e4).sum(),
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


def build_lbfgs(lib, dtype="float64", **options):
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
        {"line_search_fn": "strong_wolfe", "max_iter": 4, "lr": 0.3, "history_size": 3},
        {"line_search_fn": "strong_wolfe", "tolerance_grad": 0.5, "tolerance_change": 0.1},
    ],
    ids=str,
)
def test_lbfgs_evaluates_the_same_points(objective, options):
    def run(lib):
        return descend(*build_lbfgs(lib, **options), OBJECTIVES[objective], 3)

    assert_same(run(minitorch), run(torch), 1e-6)  # rounding grows along the path


def test_lbfgs_converges_in_float32():
    params, optimizer = build_lbfgs(minitorch, "float32", line_search_fn="strong_wolfe")
    losses, _ = descend(params, optimizer, lambda a, b: ((a - 2) ** 2).sum() + b.cosh().sum(), 3)
    assert losses[-1].item() == pytest.approx(6)


@pytest.mark.parametrize(("source", "target"), [(torch, minitorch), (minitorch, torch)])
def test_lbfgs_state_moves_both_ways(source, target):
    old, new = build_lbfgs(source, max_iter=4, line_search_fn="strong_wolfe"), build_lbfgs(target)
    descend(*old, OBJECTIVES["valley"], 2)
    for p, saved in zip(new[0], old[0], strict=True):
        p.data.copy_(moved_to(target, saved))
    new[1].load_state_dict(moved_to(target, old[1].state_dict()))
    found = {source: old, target: new}
    found = {lib: descend(*found[lib], OBJECTIVES["valley"], 2) for lib in found}
    assert_same(found[minitorch], found[torch], 1e-6)
