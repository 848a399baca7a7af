"""The optimizers whose steps are plain ops, and the hooks of every optimizer."""

import importlib

import pytest
import torch
from optim.test_steps import in_order, moved_to, train
from oracle import assert_same, check, check_raises, make_operands

import minitorch

CASES = [
    ("ASGD", {}),
    ("ASGD", {"lambd": 0.3, "alpha": 0.5, "t0": 2, "weight_decay": 0.1, "maximize": True}),
    ("Rprop", {}),
    ("Rprop", {"etas": (0.3, 2), "step_sizes": (0.01, 0.08), "maximize": True}),
    ("Adafactor", {}),
    ("Adafactor", {"lr": 0.5, "eps": (0.9, 2.0), "beta2_decay": -0.3, "weight_decay": 0.1}),
    ("Adafactor", {"d": 1.2, "maximize": True}),
    ("Muon", {}),
    ("Muon", {"nesterov": False, "momentum": 0.5, "adjust_lr_fn": "match_rms_adamw"}),
    ("Muon", {"ns_steps": 2, "ns_coefficients": (1.5, -0.5, 0), "weight_decay": 0}),
]


def build(lib, name, options, dtype="float32"):
    shapes = [(7, 3), (4, 6), (1, 5)] if name == "Muon" else [(5, 3, 2, 2), (37,), (), (3, 6)]
    params = make_operands(lib, shapes, dtype)
    groups = [{"params": params[:-1]}, {"params": params[-1], "lr": 0.02}]
    return params, getattr(lib.optim, name)(groups, **{"lr": 0.05} | options)


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_steps_and_state(name, options, dtype):
    def run(lib):
        params, optimizer = build(lib, name, options, dtype)
        return train(lib, params, optimizer, range(9)), in_order(optimizer.state_dict())

    assert_same(run(minitorch), run(torch), 1e-5)


@pytest.mark.parametrize(("name", "options"), dict(CASES).items(), ids=str)
@pytest.mark.parametrize(("source", "target"), [(torch, minitorch), (minitorch, torch)])
def test_state_moves_both_ways(name, options, source, target):
    old, new = build(source, name, options), build(target, name, {})
    train(source, *old, range(4))
    for p, saved in zip(new[0], old[0], strict=True):
        p.data.copy_(moved_to(target, saved))
    new[1].load_state_dict(moved_to(target, old[1].state_dict()))
    found = {source: train(source, *old, range(4, 8)), target: train(target, *new, range(4, 8))}
    assert_same(found[minitorch], found[torch], 1e-5)


@pytest.mark.parametrize("name", ["ASGD", "Rprop"])
def test_complex_parameters(name):
    def run(t, real, imaginary):
        p = t.complex(real, imaginary).requires_grad_()
        optimizer = getattr(t.optim, name)([p], lr=0.3)
        for _ in range(6):
            optimizer.zero_grad()
            (p * p - 1j).abs().sum().backward()
            optimizer.step()
        return p.detach(), in_order(optimizer.state_dict()["state"])

    check(run, (2, 3), (2, 3), grad=False)


@pytest.mark.parametrize("name", ["Adafactor", "Muon"])
def test_the_others_refuse_complex_parameters(name):
    p = minitorch.ones(2, 2, dtype=minitorch.complex64)
    p.grad = p.clone()
    with pytest.raises(RuntimeError, match=name):
        getattr(minitorch.optim, name)([p]).step()


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("ASGD", {"lr": -1}, (2,)),
        ("Rprop", {"etas": (1.2, 0.5)}, (2,)),
        ("Adafactor", {"d": 0.5}, (2,)),
        ("Adafactor", {"eps": (-1, 1)}, (2,)),
        ("Adafactor", {"beta2_decay": 1}, (2,)),
        ("Muon", {}, (2,)),
        ("Muon", {"adjust_lr_fn": "other"}, (2, 2)),
    ],
    ids=str,
)
def test_mistakes(name, options, shape):
    check_raises(lambda t, p: getattr(t.optim, name)([p], **options), shape)


def test_hooks_on_state_dicts():
    def run(t, p):
        optimizer, calls = t.optim.SGD([p], lr=0.1), []
        optimizer.register_state_dict_pre_hook(lambda o: calls.append("second"))
        optimizer.register_state_dict_pre_hook(lambda o: calls.append("first"), prepend=True)
        optimizer.register_state_dict_post_hook(lambda o, state: {"wrapped": state})
        optimizer.register_load_state_dict_pre_hook(lambda o, state: state.pop("wrapped"))
        optimizer.register_load_state_dict_post_hook(
            lambda o: calls.append(o.param_groups[0]["lr"])
        )
        state = optimizer.state_dict()
        optimizer.param_groups[0]["lr"] = 5
        optimizer.load_state_dict(state)
        return calls, list(state)

    check(run, (2,))


def test_hooks_on_every_optimizer():
    def run(t, p):
        hooks = importlib.import_module(f"{t.__name__}.optim.optimizer")
        optimizer, calls = t.optim.SGD([p], lr=0.1), []
        optimizer.register_step_pre_hook(lambda *_: calls.append("own pre"))
        optimizer.register_step_post_hook(lambda *_: calls.append("own post"))
        with (
            hooks.register_optimizer_step_pre_hook(lambda *_: calls.append("pre")),
            hooks.register_optimizer_step_post_hook(lambda *_: calls.append("post")),
        ):
            optimizer.step()
        optimizer.step()
        return calls

    check(run, (2,))
