"""Hooks on every module, and the older hooks on state dicts."""

import contextlib
import copy

import pytest
from oracle import check

import minitorch
from minitorch import nn


def test_global_hooks_run_before_a_modules_own_until_they_are_removed():
    def run(t, x):
        hooks, calls = t.nn.modules.module, []
        model = t.nn.Sequential(t.nn.Linear(3, 2), t.nn.Tanh())

        def noting(what, result=lambda *args: None):
            return lambda m, *args: (
                calls.append((what, type(m).__name__, len(args))) or result(*args)
            )

        model[0].register_forward_pre_hook(noting("own pre"), prepend=True)
        model[0].register_forward_hook(noting("own post"))
        model[0].register_full_backward_hook(noting("own backward"))
        with (
            hooks.register_module_forward_pre_hook(noting("pre", lambda args: args[0] * 2)),
            hooks.register_module_forward_hook(noting("post", lambda args, y: y + 1)),
            hooks.register_module_forward_hook(noting("named"), with_kwargs=True),
            hooks.register_module_full_backward_pre_hook(noting("enter", lambda g: (g[0] * 3,))),
            hooks.register_module_full_backward_hook(noting("leave")),
        ):
            (grad,) = t.autograd.grad(model(x).sum(), x)
        return grad, model(x), calls

    check(run, (2, 3))
    assert not nn.modules.hooks.GLOBAL_IDS


def test_a_global_hook_may_run_after_an_error():
    seen = []
    register = nn.modules.module.register_module_forward_hook
    with (
        register(lambda *args: seen.append(args[2]), always_call=True),
        pytest.raises(RuntimeError),
    ):
        nn.Linear(2, 2)(minitorch.ones(3))
    assert seen == [None]


def test_registration_hooks_see_and_replace_members():
    def run(t):
        hooks, seen = t.nn.modules.module, []
        with contextlib.ExitStack() as stack:
            for kind, replace in (
                ("parameter", lambda p: t.nn.Parameter(t.ones(3))),
                ("buffer", lambda b: None if b is None else b + 1),
                ("module", lambda m: t.nn.Identity() if type(m) is t.nn.Tanh else None),
            ):
                register = getattr(hooks, f"register_module_{kind}_registration_hook")
                stack.enter_context(register(lambda _, n, x, f=replace: seen.append(n) or f(x)))
            model = t.nn.Sequential(t.nn.Tanh())
            model.extra, model.weight = t.nn.Tanh(), t.nn.Parameter(t.zeros(1))
            model.register_parameter("bias", None)
            model.register_buffer("count", t.zeros(1))
        return seen, repr(model), model.state_dict()

    check(run)


def test_the_older_hooks_on_state_dicts():
    def run(t):
        layer, counts = t.nn.Linear(2, 2), []
        layer._register_state_dict_hook(lambda m, state, *_: {k.upper(): state[k] for k in state})

        def lower(state, *rest):
            state.update({key.lower(): state.pop(key) for key in list(state)})

        layer._register_load_state_dict_pre_hook(lower)
        layer._register_load_state_dict_pre_hook(lambda *args: counts.append(len(args)), True)
        return layer.state_dict(), repr(layer.load_state_dict(layer.state_dict())), counts

    check(run)


def test_a_copied_handle_removes_the_hook_of_the_copy():
    layer = nn.Identity()
    layer.handle = layer.register_forward_hook(lambda *args: 7, with_kwargs=True)
    twin = copy.deepcopy(layer)
    twin.handle.remove()
    assert (layer(1), twin(1), twin._forward_hooks_with_kwargs) == (7, 1, {})
