"""Clipping, weight norm, spectral norm, parametrizations and flat parameters."""

import copy
import math
import pickle

import pytest
import torch
from layer_oracle import check_layer, transfer
from oracle import assert_same, check, check_raises

import minitorch
from minitorch import nn
from minitorch.nn.utils import parametrize


def with_gradients(t, *grads):
    """A parameter for each gradient, and one that has none."""
    parameters = [t.nn.Parameter(t.zeros_like(grad)) for grad in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad
    return [*parameters, t.nn.Parameter(t.ones(2))]


@pytest.mark.parametrize("order", [2, 1, 3.5, math.inf, "inf"])
@pytest.mark.parametrize("max_norm", [0.5, 1000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_clip_by_norm(order, max_norm, dtype):
    def clip(t, *grads):
        return t.nn.utils.clip_grad_norm_(iter(with_gradients(t, *grads)), max_norm, order), grads

    check(clip, (3, 4), (5,), (), grad=False, dtype=dtype)


def test_clip_by_value_one_tensor_and_no_gradients():
    def clip(t, a, b):
        t.nn.utils.clip_grad_value_(with_gradients(t, a), 0.3)
        norm = t.nn.utils.clip_grad_norm_(with_gradients(t, b)[0], 1.0)
        return a, b, norm, t.nn.utils.clip_grad_norm_(with_gradients(t), 1.0)

    check(clip, (3, 4), (9,), grad=False)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_clip_of_nonfinite_gradients(bad):
    def clip(t, x, **options):
        x[0] = bad
        return t.nn.utils.clip_grad_norm_(with_gradients(t, x), 1.0, **options), x

    check(clip, (4,), grad=False)
    check_raises(lambda t, x: clip(t, x, error_if_nonfinite=True), (4,))


def test_clip_of_gradients_whose_squares_overflow():
    grad = minitorch.tensor([3e30, 4e30])
    norm = nn.utils.clip_grad_norm_(with_gradients(minitorch, grad), 1.0, error_if_nonfinite=True)
    assert [norm.item(), *grad.tolist()] == pytest.approx([5e30, 0.6, 0.8])


@pytest.mark.parametrize("clip", ["clip_grad_norm_", "clip_grad_value_"])
def test_sparse_gradients_clip_like_dense_ones(clip):
    def clipped(t, sparse):
        t.manual_seed(0)
        model = t.nn.Sequential(t.nn.Embedding(9, 4, sparse=sparse), t.nn.Linear(4, 2))
        model(t.tensor([1, 7, 1, 1])).square().sum().backward()
        norm = getattr(t.nn.utils, clip)(model.parameters(), 0.2)
        assert model[0].weight.grad.is_sparse is sparse
        return norm, [parameter.grad for parameter in model.parameters()]

    assert_same(clipped(minitorch, True), clipped(torch, False))


def test_parameters_as_a_vector():
    def round_trip(t, vector):
        model = t.nn.Linear(3, 2)
        before = t.nn.utils.parameters_to_vector(model.parameters())
        t.nn.utils.vector_to_parameters(vector, model.parameters())
        return before.detach(), model.state_dict()

    check(round_trip, (8,), grad=False)
    check_raises(round_trip, (7,))


def tools(t, new):
    return t.nn.utils.parametrizations if new else t.nn.utils


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.parametrize("options", [{}, {"dim": 1}, {"dim": 2}, {"dim": None}, {"name": "bias"}])
def test_weight_norm(new, options):
    def build(t):
        return tools(t, new).weight_norm(t.nn.Conv1d(3, 4, 2), **options)

    check_layer(build, (2, 3, 5), picklable=False)


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.parametrize("name", ["Conv2d", "ConvTranspose2d"])
@pytest.mark.parametrize("options", [{}, {"n_power_iterations": 3, "dim": 1}, {"name": "bias"}])
def test_spectral_norm(new, name, options):
    if options.get("name") == "bias":
        options = {**options, "dim": 0}

    def build(t):
        return tools(t, new).spectral_norm(getattr(t.nn, name)(3, 4, 2), **options)

    check_layer(build, (2, 3, 5, 5), call=lambda t, m, x: m(x) - m(x * x), picklable=False)


@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("new", [False, True])
def test_removing_a_norm(norm, new):
    def build(t):
        layer = getattr(tools(t, new), norm)(t.nn.Linear(3, 4))
        layer(t.ones(3))
        if new:
            return t.nn.utils.parametrize.remove_parametrizations(layer, "weight")
        return getattr(t.nn.utils, f"remove_{norm}")(layer)

    def run(t, x):
        layer = build(t)
        return repr(layer), dict(layer.named_parameters()), layer.state_dict(), layer(x)

    check(run, (2, 3))


def test_old_weight_norm_discards_writes_to_the_weight_and_pickles():
    layer = nn.utils.weight_norm(nn.Linear(3, 4))
    x = minitorch.randn(2, 3)
    expected = layer(x).tolist()
    layer.weight.data.normal_(0, 0.01)
    assert pickle.loads(pickle.dumps(layer))(x).tolist() == layer(x).tolist() == expected


def test_new_weight_norm_loads_old_checkpoints():
    with pytest.warns(FutureWarning):
        old = torch.nn.utils.weight_norm(torch.nn.Linear(3, 4))
    new = nn.utils.parametrizations.weight_norm(nn.Linear(3, 4))
    transfer(old, new)
    assert_same(new.weight, old.weight)


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("kind", [None, "matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize(
    ("name", "sizes"), [("Linear", (4, 4)), ("Linear", (4, 2)), ("Conv1d", (4, 2, 3))]
)
def test_orthogonal(name, sizes, kind, has_base):
    def run(t, x):
        layer = getattr(t.nn, name)(*sizes, dtype=x.dtype)
        t.nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=has_base)
        optimizer = t.optim.SGD(layer.parameters(), lr=0.1)
        for _ in range(3):
            layer(x).sin().sum().backward()
            optimizer.step()
        return repr(layer), layer.weight, layer.state_dict()

    check(run, (4, 4), dtype="float64", grad=False, tolerance=1e-7)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("columns", [2, 3])
def test_assigning_to_an_orthogonal_weight(columns, dtype):
    def run(t):
        layer = t.nn.Linear(columns, 3, dtype=getattr(t, dtype))
        first = t.nn.utils.parametrizations.orthogonal(layer).weight.detach()
        layer.weight = first.flip(0)
        assert layer.weight.allclose(first.flip(0))
        layer.weight = t.randn_like(first)
        return first, layer.weight

    check(run)


@pytest.mark.parametrize(
    "options", [{"name": "bias"}, {"orthogonal_map": "qr"}, {"use_trivialization": False}]
)
def test_mistakes_with_orthogonal(options):
    def run(t):
        t.nn.utils.parametrizations.orthogonal(t.nn.Linear(2, 2), **options).weight = t.eye(2)

    check_raises(run)


def scaling(t, factor):
    class Scale(t.nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * factor

        def right_inverse(self, y):
            return y / factor

    return Scale()


@pytest.mark.parametrize("leave", [False, True])
def test_stacked_parametrizations(leave):
    def run(t, value):
        tool, layer = t.nn.utils.parametrize, t.nn.Linear(3, 4)
        original = layer.weight
        for name, factor in (("weight", 2), ("weight", 3), ("bias", 5)):
            tool.register_parametrization(layer, name, scaling(t, factor))
        seen = [repr(layer), layer.weight.detach(), copy.deepcopy(layer.state_dict())]
        layer.weight = value
        tool.remove_parametrizations(layer, "weight", leave)
        assert layer.weight is original
        seen += [tool.is_parametrized(layer, "weight"), tool.is_parametrized(layer)]
        tool.remove_parametrizations(layer, "bias", leave)
        return seen, repr(layer), layer.state_dict()

    check(run, (4, 3), grad=False)


def test_parametrized_modules_cache_and_copy():
    scale = scaling(minitorch, 2)
    layer = parametrize.register_parametrization(nn.Linear(3, 4), "weight", scale)
    before = scale.calls
    with parametrize.cached():
        assert layer.weight is layer.weight
    assert scale.calls == before + 1
    twin = parametrize.remove_parametrizations(copy.deepcopy(layer), "weight")
    assert type(twin) is nn.Linear
    assert parametrize.is_parametrized(layer)
    assert twin.weight.tolist() == layer.weight.tolist()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda n, m: n.utils.weight_norm(n.utils.weight_norm(m)),
        lambda n, m: n.utils.remove_weight_norm(m),
        lambda n, m: n.utils.remove_spectral_norm(m),
        lambda n, m: n.utils.spectral_norm(m, n_power_iterations=0),
        lambda n, m: n.utils.parametrizations.spectral_norm(m, "kernel"),
        lambda n, m: n.utils.parametrize.register_parametrization(m, "kernel", n.Tanh()),
        lambda n, m: n.utils.parametrize.register_parametrization(m, "weight", n.Flatten(0)),
        lambda n, m: n.utils.parametrize.remove_parametrizations(m, "weight"),
        lambda n, m: pickle.dumps(n.utils.parametrizations.spectral_norm(m)),
    ],
)
def test_mistakes(mistake):
    check_raises(lambda t: mistake(t.nn, t.nn.Linear(3, 4)))
