"""Checkpointing must change how much is kept, and nothing else."""

import weakref

import pytest
from oracle import gradients, make_operands

import minitorch
from minitorch import nn
from minitorch.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential

both_ways = pytest.mark.parametrize("reentrant", [True, False])


def block():
    return nn.Sequential(
        nn.Conv2d(3, 20, 3, padding=1), nn.GroupNorm(2, 20), nn.ReLU(inplace=True), nn.Dropout(0.3),
        nn.MaxPool2d(2), nn.Conv2d(20, 3, 1), nn.Tanh(),
    )  # fmt: skip


def outcome(run, autocast=False):
    minitorch.manual_seed(0)
    model, (x,) = block(), make_operands(minitorch, [(2, 3, 8, 8)])
    with minitorch.amp.autocast("cpu", enabled=autocast):
        y = run(model, x)
    noise = minitorch.rand(y.shape)
    (y * noise).sum().backward()
    tensors = y, x.grad, *(p.grad for p in model.parameters()), minitorch.rand(3)
    return [tensor.tolist() for tensor in tensors]


@both_ways
@pytest.mark.parametrize("autocast", [False, True])
def test_same_results_gradients_and_random_stream(reentrant, autocast):
    found = outcome(lambda model, x: checkpoint(model, x, use_reentrant=reentrant), autocast)
    assert found == outcome(lambda model, x: model(x), autocast)


@both_ways
@pytest.mark.parametrize("segments", [1, 2])
def test_sequential(reentrant, segments):
    found = outcome(lambda model, x: checkpoint_sequential(model, segments, x, reentrant))
    assert found == outcome(lambda model, x: model(x))


@both_ways
@pytest.mark.parametrize("inner", [True, False])
def test_nested(reentrant, inner):
    def run(model, x):
        def outer(x):
            return model[4:](checkpoint(model[1:4], model[0](x), use_reentrant=inner))

        return checkpoint(outer, x, use_reentrant=reentrant)

    assert outcome(run) == outcome(lambda model, x: model(x))


@both_ways
def test_intermediates_are_not_kept(reentrant):
    memories = []

    def function(x):
        hidden = x.exp()
        hidden._storage.hold(array := hidden.detach().numpy().copy())  # which can be watched
        memories.append(weakref.ref(array))
        return hidden.sin()

    y = checkpoint(function, minitorch.ones(3, requires_grad=True), use_reentrant=reentrant)
    assert [memory() for memory in memories] == [None]
    y.sum().backward()
    assert [memory() for memory in memories] == [None, None]


@both_ways
def test_mixed_arguments_and_results(reentrant):
    def function(x, count, index, nothing):
        return x[index].pow(count), index + 1, "text", x.sin()

    x, index = minitorch.tensor([2.0, 3.0], requires_grad=True), minitorch.tensor([1])
    y, shifted, text, _ = checkpoint(function, x, 3, index, None, use_reentrant=reentrant)
    y.sum().backward()
    assert (x.grad.tolist(), shifted.tolist(), text) == ([0, 27], [2], "text")


def test_keywords_second_derivatives_and_a_repeated_argument():
    def function(a, b, *, weight):
        return {"y": (a * b * weight).sin() if a is b else a.exp()}

    def derivatives(call):
        leaves = x, weight = make_operands(minitorch, [(4,), (4,)])
        first = gradients(minitorch, [call(x, x, weight=weight)["y"]], leaves, create_graph=True)
        return [g.tolist() for g in (*first, *gradients(minitorch, first, leaves))]

    assert derivatives(lambda *a, **k: checkpoint(function, *a, **k)) == derivatives(function)


@pytest.mark.parametrize(("early_stop", "ends"), [(True, 1), (False, 2)])
def test_early_stop(early_stop, ends):
    reached = []

    def function(x):
        y = x.sin()
        reached.append(True)
        return y + 1

    checkpoint(function, minitorch.ones((), requires_grad=True), early_stop=early_stop).backward()
    assert len(reached) == ends


@both_ways
def test_an_input_that_changed_is_noticed(reentrant):
    x = minitorch.ones(3, requires_grad=True) * 2
    y = checkpoint(minitorch.sin, x, use_reentrant=reentrant)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


@pytest.mark.parametrize("second", [lambda x: x[:2].sin(), lambda x: x])
def test_a_function_that_changes_is_noticed(second):
    functions = [second, minitorch.sin]
    y = checkpoint(lambda x: functions.pop()(x), minitorch.ones(3, requires_grad=True))
    with pytest.raises(CheckpointError):
        y.sum().backward()


def test_the_limits_of_the_reentrant_way():
    x = minitorch.ones((), requires_grad=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        minitorch.autograd.grad(checkpoint(minitorch.sin, x, use_reentrant=True), x)
    with pytest.raises(ValueError, match="alpha"):
        checkpoint(minitorch.add, x, x, alpha=2, use_reentrant=True)
    with pytest.warns(UserWarning, match="no argument requires grad"):
        checkpoint(minitorch.sin, x.detach(), use_reentrant=True)
