"""Layers that take their sizes from their first input, or from a checkpoint."""

import copy
import io
import pickle

import pytest
import torch
from nn.layer_samples import NAMES, arguments, inputs
from oracle import check, check_raises

import minitorch
from minitorch import nn

LAZY = [name for name in NAMES if name.startswith("Lazy")]


def network(t):
    return t.nn.Sequential(
        t.nn.LazyConv2d(4, 2, padding="same", groups=2),
        t.nn.LazyBatchNorm2d(),
        t.nn.LazyConvTranspose2d(3, 2, stride=2, bias=False),
        t.nn.Flatten(),
        t.nn.LazyLinear(3),
    )


def saved(value):
    file = io.BytesIO()
    minitorch.save(value, file)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("name", LAZY)
def test_the_first_call_makes_the_seeded_layer(name):
    def run(t):
        layer = getattr(t.nn, name)(*arguments(t, name))
        before = repr(layer), repr(dict(layer.state_dict())), layer.has_uninitialized_params()
        output = layer(*inputs(t, name))
        return before, output, repr(layer), layer.state_dict(), len(layer._forward_pre_hooks)

    check(run)


def test_an_optimizer_and_a_dtype_from_before_the_first_call_hold():
    def run(t, x):
        model = network(t).double()
        optimizer = t.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        for _ in range(4):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        return model.state_dict(), [
            type(x).__name__ for x in model.state_dict(keep_vars=True).values()
        ]

    check(run, (3, 2, 3, 3), dtype="float64", grad=False, tolerance=1e-7)


@pytest.mark.parametrize("assign", [False, True])
def test_a_checkpoint_gives_the_shapes(assign):
    trained, model, x = network(minitorch), network(minitorch), minitorch.randn(3, 2, 3, 3)
    trained(x)
    model.load_state_dict(model.state_dict())
    model.load_state_dict(trained.state_dict(), assign=assign)
    assert model.eval()(x).equal(trained.eval()(x))
    assert repr(model) == repr(trained)


def test_the_first_call_keeps_a_partial_checkpoint():
    layer = nn.LazyLinear(2)
    layer.load_state_dict({"bias": minitorch.ones(2)}, strict=False)
    assert layer(minitorch.zeros(3)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: minitorch.load(saved(model), weights_only=False),
    ],
)
def test_a_copy_finds_its_own_sizes(duplicate):
    model = network(minitorch).double()
    twin = duplicate(model)
    for each, channels in ((twin, 2), (model, 6), (twin, 2)):
        each(minitorch.ones(2, channels, 3, 3, dtype=minitorch.float64))
        assert type(each[0]) is nn.Conv2d and each[0].in_channels == channels


def test_a_checkpoint_from_before_the_first_call_opens_in_pytorch():
    state = torch.load(saved(network(minitorch).state_dict()), weights_only=False)
    assert not any(network(torch).load_state_dict(state))


def test_a_module_of_the_users():
    def run(t, x):
        class Shift(t.nn.modules.lazy.LazyModuleMixin, t.nn.Module):
            def __init__(self):
                super().__init__()
                self.offset = t.nn.UninitializedParameter()
                self.seen = t.nn.UninitializedBuffer(persistent=False)

            def initialize_parameters(self, x, scale):
                self.offset.materialize(x.shape[1:])
                self.seen.materialize((2,), dtype=t.int64)
                t.nn.init.constant_(self.offset, scale)
                self.seen.zero_()

            def forward(self, x, scale):
                return x + self.offset

        layer = Shift()
        return layer(x, scale=2), layer(x, scale=3), layer.seen, layer.state_dict()

    check(run, (2, 3))


def test_the_data_of_an_uninitialized_weight_is_empty():
    layer = nn.LazyLinear(2).type(minitorch.float64)
    assert layer.weight.data.normal_().shape == (0,)
    assert f"{layer.weight}" == "<UninitializedParameter>"


def test_the_meta_device_gives_shapes_without_memory():
    model = network(minitorch).to("meta")
    assert model(minitorch.empty(2, 2, 3, 3, device="meta")).shape == (2, 3)
    assert model[-1].weight.is_meta and model[-1].weight.shape == (3, 108)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t: t.nn.LazyLinear(2).weight.shape,
        lambda t: t.nn.LazyLinear(2).weight.numel(),
        lambda t: t.nn.LazyLinear(2).weight + 1,
        lambda t: t.nn.LazyLinear(2).share_memory(),
        lambda t: t.nn.LazyBatchNorm1d().running_mean.sum(),
        lambda t: t.nn.utils.weight_norm(t.nn.LazyLinear(2)),
        lambda t: t.nn.Linear(2, 2).load_state_dict(t.nn.LazyLinear(2).state_dict()),
        lambda t: t.nn.LazyConv2d(4, 1, groups=2)(t.ones(1, 3, 2, 2)),
        lambda t: t.nn.LazyConv2d(4, 1)(t.ones(2, 2)),
    ],
)
def test_mistakes(mistake):
    check_raises(mistake)


def test_a_wrong_first_input_leaves_the_layer_lazy():
    norm = nn.LazyBatchNorm2d()
    with pytest.raises(ValueError, match="expected 4D"):
        norm(minitorch.ones(2, 5, 3))
    assert norm(minitorch.ones(2, 3, 2, 2)).shape == (2, 3, 2, 2)
