"""Subclasses may override what PyTorch's layers call, and use the names that those leave free."""

import copy
import inspect
import warnings

import pytest
import torch
from nn.layer_samples import NAMES, arguments, inputs
from oracle import check, check_raises

import minitorch
from minitorch import nn

FUNCTIONS = [name for name in dir(nn.functional) if not name.startswith("_")]
CONTAINERS = ["Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList"]
INITIALISERS = ["uniform_", "normal_", "constant_", "ones_", "zeros_", "kaiming_uniform_"]
each_layer = pytest.mark.parametrize("name", NAMES)


def on_both(run):
    with warnings.catch_warnings(action="ignore"):
        return run(minitorch), run(torch)


def names_of(instance):
    return {name for name in dir(instance) if not name.endswith("__")}


@pytest.mark.parametrize("name", [*NAMES, *CONTAINERS])
def test_a_layer_takes_no_name_that_pytorch_leaves_free(name):
    ours, theirs = on_both(lambda t: names_of(getattr(t.nn, name)(*arguments(t, name))))
    assert ours <= theirs


@each_layer
def test_a_layer_calls_the_replaced_functions_that_pytorchs_calls(name, monkeypatch):
    def run(t):
        called, depth = set(), []

        def spy(function_name, function):
            def replacement(*args, **kwargs):
                if not depth:
                    called.add(function_name)
                depth.append(function_name)
                try:
                    return function(*args, **kwargs)
                finally:
                    depth.pop()

            return replacement

        layer, functional = getattr(t.nn, name)(*arguments(t, name)), t.nn.functional
        for key in FUNCTIONS:
            if inspect.isroutine(function := getattr(functional, key, None)):
                monkeypatch.setattr(functional, key, spy(key, function))
        layer(*inputs(t, name))
        return called

    ours, theirs = on_both(run)
    assert ours == theirs


@each_layer
def test_a_layer_calls_the_methods_that_pytorchs_calls(name):
    def run(t):
        called, base = set(), getattr(t.nn, name)

        def override(key):
            def method(self, *args, **kwargs):
                called.add(key)
                return getattr(base, key)(self, *args, **kwargs)

            return method

        keys = set(dir(getattr(nn, name))) - set(dir(nn.Module)) | {"_call_impl"}
        keys = [key for key in keys if inspect.isfunction(inspect.getattr_static(base, key, None))]
        layer = type(name, (base,), {key: override(key) for key in keys})(*arguments(t, name))
        layer(*inputs(t, name))
        return called

    ours, theirs = on_both(run)
    assert ours >= theirs


@each_layer
def test_a_layer_starts_from_the_replaced_initialisers(name, monkeypatch):
    def run(t):
        for key in INITIALISERS:
            monkeypatch.setattr(t.nn.init, key, lambda x, *args, **kwargs: x.detach().fill_(7))
        layer = getattr(t.nn, name)(*arguments(t, name))
        if name.startswith("Lazy"):
            layer(*inputs(t, name))
        return {key: bool((p == 7).any()) for key, p in layer.named_parameters()}

    ours, theirs = on_both(run)
    assert ours == theirs


def test_sequential_runs_what_its_iterator_gives():
    def run(t, x):
        class Reversed(t.nn.Sequential):
            def __iter__(self):
                return reversed(self._modules.values())

        return Reversed(t.nn.Tanh(), t.nn.Linear(3, 3))(x)

    check(run, (2, 3))


def sharing_the_dict(module):
    twin = object.__new__(type(module))
    twin.__dict__ = module.__dict__
    return twin


def copying_the_dict(module):
    twin = object.__new__(type(module))
    twin.__dict__.update(module.__dict__)
    return twin


@pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy, sharing_the_dict, copying_the_dict])
def test_attributes_agree_with_the_registries(twin_of):
    def run(t):
        layer = t.nn.BatchNorm1d(2)
        twin = twin_of(layer)
        twin.weight = t.nn.Parameter(t.full((2,), 3.0))
        layer._parameters["bias"] = t.nn.Parameter(t.ones(2))
        layer.double()
        for module in (layer, twin):
            for name, member in (*module.named_parameters(), *module.named_buffers()):
                assert getattr(module, name) is member
        return layer.state_dict(), twin.state_dict()

    check(run)


@pytest.mark.parametrize("kind", ["BatchNorm1d", "InstanceNorm1d"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_norm_in_evaluation_only_reads_its_statistics(kind, dtype):
    def run(t, x):
        norm = getattr(t.nn, kind)(3, track_running_stats=True, dtype=x.dtype).eval()
        return x * norm.running_var + x * norm.running_mean + norm(x)

    check(run, (2, 3, 3), dtype=dtype)


def test_assigning_through_a_parametrization_needs_its_inverse():
    def run(t, value):
        layer = t.nn.Linear(2, 2)
        t.nn.utils.parametrize.register_parametrization(layer, "weight", t.nn.Tanh())
        layer.weight = value

    check_raises(run, (2, 2))


def test_a_weight_under_spectral_norm_can_be_assigned():
    def run(t, value):
        layer = t.nn.utils.parametrizations.spectral_norm(t.nn.Linear(2, 2))
        layer.weight = value
        return layer.parametrizations.weight.original

    check(run, (2, 2), grad=False)
